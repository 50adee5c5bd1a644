"""Tables whose plain totals mislead. Each has exact counts, so its right answer is known."""

import csv
import json
import random
from datetime import UTC, datetime

import pytest

from belated.cli import evaluate_file
from tests import commands

DAY, START = 86_400, 1_780_000_000


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate_file, "REPLAYED", 30)

    def run(header, rows, *flags):
        with (path := tmp_path / "test.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header.split(), *rows])
        arm, reward = header.split()[:2]
        result = commands.run("evaluate", path, "--arm", arm, "--reward", reward, *flags, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return run


def trials(arm, count, rate, *rest):
    """The successes are evenly spread."""
    return [[arm, int((n + 1) * rate + 1e-9) - int(n * rate + 1e-9), *rest] for n in range(count)]


def spread(rows, first_day, days):
    return [[*row, stamp(first_day + days * n / len(rows))] for n, row in enumerate(rows)]


def stamp(day):
    return datetime.fromtimestamp(round(START + day * DAY), UTC).isoformat()


def winner(found):
    comparison = found["comparison"]
    verdicts = {each["name"]: each["verdict"] for each in found["candidates"]}
    better = [name for name, verdict in verdicts.items() if verdict == "better"]
    if comparison["verdict"] != "winner":
        assert better == []
        return comparison["verdict"]
    assert better == [f"always {comparison['leader']}"]
    return comparison["leader"]


def rates(found):
    return {each["arm"]: each["reward_rate"] for each in found["comparison"]["arms"]}


def test_a_clean_test_is_the_textbook_comparison_and_gets_no_warning(compare):
    rng = random.Random(0)
    rows = trials("red", 1000, 0.1) + trials("teal", 1000, 0.15)
    rows = [
        [*row, f"u{n}", n, rng.choice(["FR", "DE"]), rng.randrange(18, 70), stamp(rng.random())]
        for n, row in enumerate(rows)
    ]
    found = compare("colour won user row country age seen", rows)
    assert (winner(found), found["warnings"]) == ("teal", [])
    error = (0.125 * 0.875 * 2 / 1000) ** 0.5
    assert found["comparison"]["arms"][1]["difference"]["interval"] == pytest.approx(
        [-0.05 - 2.17 * error, -0.05 + 2.17 * error], abs=2e-4
    )


@pytest.mark.parametrize("window", [["--window", "4d"], []], ids=["window", "no window"])
def test_pending_rewards_are_no_failures(compare, window):
    rows = spread(trials("plain", 2000, 0.2), 0, 20) + spread(trials("bold", 800, 0.35), 12, 8)
    for row in rows:
        paid_on = (datetime.fromisoformat(row[2]).timestamp() - START) / DAY + 3.9
        row[1] *= paid_on < 20
        row.append(stamp(paid_on) if row[1] else "")
    found = compare(
        "letter paid at paid_at", rows, "--time", "at", "--reward-time", "paid_at", *window
    )
    assert winner(found) == "bold"
    assert rates(found) == pytest.approx({"bold": 0.35, "plain": 0.2}, abs=0.02)
    if window:
        assert found["rows"]["unused"] == pytest.approx(800, abs=3)
        assert "rows whose window is open when the file ends" in found["notes"][-1]


@pytest.mark.parametrize("label", [stamp, lambda day: f"{1 + int(day)}/03/2026", int])
def test_a_split_that_changed_is_found_with_no_flag(compare, label):
    plan = [("x", 900, 0.3, 1), ("y", 150, 0.42, 1), ("x", 150, 0.04, 15), ("y", 900, 0.12, 15)]
    rows = [row for *part, day in plan for row in trials(*part, label(day))]
    found = compare("version hit day", rows)
    assert rates(found) == pytest.approx({"y": 0.27, "x": 0.17})
    assert winner(found) == "y"
    assert "changes with 'day'" in found["warnings"][0]


def test_arms_that_never_ran_together_are_not_compared(compare):
    rows = spread(trials("before", 500, 0.1), 0, 7) + spread(trials("after", 500, 0.3), 7, 7)
    found = compare("page hit seen", rows)
    assert winner(found) == "cannot_tell"
    assert (
        "never on offer to the same visitors at the same time" in found["comparison"]["details"][0]
    )


def simpson(first, second):
    plan = [("x", 900, 0.3, first), ("y", 150, 0.42, first)]
    plan += [("x", 150, 0.04, second), ("y", 900, 0.12, second)]
    return [row for part in plan for row in trials(*part)]


def test_arms_are_compared_on_the_same_kinds_of_visitor(compare):
    found = compare("version hit channel", simpson("mail", "search"))
    assert winner(found) == "y"
    assert "they vary with 'channel'" in found["warnings"][0]


def test_a_number_that_may_be_a_cause_or_an_effect_gets_both_readings(compare):
    found = compare("version hit pages", simpson(3, 9))
    assert winner(found) == "cannot_tell"
    before, after = found["comparison"]["details"]
    assert before.endswith("before the arm was chosen: y earns more than x.")
    assert "x earns more than y" in after
    assert winner(compare("version hit pages", simpson(3, 9), "--ignore", "pages")) == "x"


def test_a_step_on_the_way_to_the_reward_is_not_allowed_for(compare):
    rows = trials("x", 200, 0.4, 1) + trials("x", 800, 0, 0)
    rows += trials("y", 600, 0.25, 1) + trials("y", 400, 0, 0)
    found = compare("version bought opened", rows)
    assert (winner(found), rates(found)) == ("y", pytest.approx({"y": 0.15, "x": 0.08}))


def test_the_least_shown_of_six_arms_can_win(compare):
    rows = [row for n in range(6) for row in trials(f"v{n}", 400 - 20 * n, 0.25 if n == 5 else 0.1)]
    assert winner(compare("version hit", rows)) == "v5"


@pytest.mark.parametrize(
    ("column", "flags"),
    [("memberId", []), ("tag", []), ("tag", ["--ignore", "tag"]), ("tag", ["--subject", "Tag"])],
)
def test_a_visitors_rows_count_as_one_visitor(compare, column, flags):
    people = trials("x", 200, 0.3) + trials("y", 200, 0.37)
    found = compare(
        f"version hit {column}", [[*x, f"k{n}"] for n, x in enumerate(people)] * 6, *flags
    )
    assert winner(found) == "unclear"
    assert any("400 subjects" in each for each in found["assumptions"])


def test_an_arm_whose_visitors_see_more_pages_is_not_called_worse(compare):
    rows = []
    for n, (arm, hit) in enumerate(trials("x", 400, 0.3) + trials("y", 400, 0.3)):
        rows += [[arm, hit, f"k{n}"]] + [[arm, 0, f"k{n}"]] * (n % 2 + 3 * (arm == "y"))
    found = compare("version hit visitor", rows)
    assert winner(found) == "cannot_tell"
    by_row, by_subject = found["comparison"]["details"]
    assert "x earns more" in by_row
    assert "No arm is clearly better" in by_subject


def test_users_in_both_arms_are_reported_and_cannot_make_a_winner(compare):
    def table(their_rate):
        rows = trials("x", 400, 0.22) + trials("y", 400, 0.2)
        rows = [[*row, n] for n, row in enumerate(rows)]
        for arm, rate in (("x", 0.2), ("y", their_rate)):
            rows += [[*row, 1000 + n] for n, row in enumerate(trials(arm, 400, rate))]
        return compare("version hit user_id", rows)

    assert "400 of the 1,200 subjects in 'user_id' (33%) are in both" in table(0.2)["warnings"][0]
    found = table(0.5)
    assert winner(found) == "cannot_tell"
    assert "y leads only through the subjects" in found["comparison"]["details"][0]


@pytest.mark.parametrize(
    "orders", [[["y", 1, "big"]] * 35, [["y", 35, "big"]]], ids=["rows", "sum"]
)
def test_one_customers_orders_decide_nothing(compare, orders):
    rows = [
        [*row, f"c{n}"] for n, row in enumerate(trials("x", 1000, 0.03) + trials("y", 1000, 0.03))
    ]
    found = compare("version orders who", rows + orders)
    assert winner(found) == "unclear"
    assert "sways the figures" in found["comparison"]["details"][0]


DAYS = [
    (arm, shown + 50 * day, rate, f"2026-05-{1 + day:02}")
    for day in range(12)
    for arm, shown, rate in (("broad", 9000, 0.02), ("narrow", 1000, 0.04))
]


@pytest.mark.parametrize(
    ("header", "reward", "flags"),
    [
        ("ad clicks sends date", lambda shown, rate: round(shown * rate), []),
        ("ad clicks reach date", lambda shown, rate: round(shown * rate), []),
        ("ad rate reach date", lambda shown, rate: rate, ["--count", "reach"]),
        ("ad euros visitors date", lambda shown, rate: shown * rate + 0.001, []),
    ],
)
def test_totals_are_compared_by_showing(compare, header, reward, flags):
    rows = [[arm, reward(shown, rate), shown, day] for arm, shown, rate, day in DAYS]
    found = compare(header, rows, *flags)
    assert winner(found) == "narrow"
    assert rates(found) == pytest.approx({"narrow": 0.04, "broad": 0.02}, abs=1e-4)
    assert found["decisions"] == sum(each[1] for each in DAYS)


def test_a_summary_of_two_or_four_rows_is_enough_for_clicks_but_not_for_money(compare):
    assert winner(compare("ad clicks users", [["x", 100, 2000], ["y", 80, 1000]])) == "y"
    assert winner(compare("ad clicks users", [["x", 100, 2000], ["y", 55, 1000]])) == "unclear"
    frequencies = [["x", 1, 100], ["x", 0, 1900], ["y", 1, 80], ["y", 0, 920]]
    assert rates(compare("ad hit n", frequencies)) == pytest.approx({"y": 0.08, "x": 0.05})
    assert (
        winner(compare("ad euros users", [["x", 99.5, 2000], ["y", 900.5, 1000]])) == "cannot_tell"
    )


def test_totals_of_unknown_sizes_get_no_verdict(compare):
    found = compare("ad clicks date", [[arm, round(n * rate), day] for arm, n, rate, day in DAYS])
    assert winner(found) == "cannot_tell"
    assert "--count" in found["comparison"]["details"][0]


def test_every_row_of_a_large_test_counts(compare):
    rows = trials("x", 16_000, 0.1) + trials("y", 16_000, 0.109)
    found = compare("version hit", rows)
    assert (winner(found), found["decisions"], found["rows"]["used"]) == ("y", 32_000, 32_000)
