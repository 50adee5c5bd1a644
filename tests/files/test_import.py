import gzip
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from belated.domain.limits import Limits
from belated.files.formats import CSV_COLUMNS
from belated.files.imports.importer import Importer, ImportOptions
from belated.files.imports.report import ImportReport
from belated.files.imports.schema import DecisionLine
from belated.files.imports.sources import open_source
from belated.files.imports.target import TargetBandit
from belated.files.options import ChoiceColumns, ReadOptions
from tests.store.helpers import current

COLUMNS = ["--arm", "banner", "--reward", "clicked"]
TIMED = [*COLUMNS, "--time", "at"]
MARCH = 1_709_283_600  # 2024-03-01T09:00:00Z


def test_a_table_keeps_its_times_and_roles(store, file):
    path = file(
        "log.csv",
        "Visit;Who;At;Banner;Price;Place;Chance;Paid;Paid at;Device;Note",
        "007;ann;01.03.2024 10:00;sale;2,5;2;0,25;19,90;01.03.2024 10:05;phone;x",
        "008;;01.03.2024 10:01;plain;1;1;;0;;;y",
        "009;bob;01.03.2024 10:02;plain;1;1;0,5;5;20.03.2024 10:00;tv;z",
    )
    flags = "--id visit --subject who --time at --arm banner --arm-feature price --position place"
    flags += " --probability chance --reward paid --reward-time paid_at --ignore note"
    counts = store.load("b", path, *flags.split(), "--time-zone", "Europe/Paris")
    assert counts == {"added": 3, "rewards": 2}
    paid, silent, late = store.decisions("b")
    assert (paid["decision_id"], paid["subject"], paid["decided_at"]) == ("007", "ann", MARCH)
    assert paid["context"] == {"Device": "phone", "(slot)": "2"}
    assert paid["arms"] == [{"id": "sale", "features": {"Price": 2.5}}]
    assert (paid["probability"], paid["reward"]) == (0.25, 19.9)
    assert paid["rewards"][0]["occurred_at"] == MARCH + 300
    assert (silent["probability"], silent["rewards"], "settled" in silent) == (None, [], False)
    assert (late["reward"], late["rewards"][0]["late"]) == (None, True)
    assert "after the window" in store.notes


def test_json_lines_take_the_same_flags(store, file):
    path = file(
        "log.json",
        {"banner": 7, "clicked": True, "at": MARCH * 1000, "user": {"tags": ["a", "b"]}},
        {"banner": "plain", "at": "2024-03-01 10:00:00+01:00"},
        {"clicked": 1, "at": MARCH},
    )
    assert store.load("b", path, *TIMED) == {"added": 2, "rewards": 1, "bad": 1}
    assert store.bad_rows == ["line 3: banner: has no value"]
    first, second = store.decisions("b")
    assert (first["arm"], first["context"]) == ("7", {"user": {"tags": ["a", "b"]}})
    assert first["decided_at"] == second["decided_at"] == MARCH
    dated = [{"banner": "a", "clicked": 1, "at": f"{day}/03/2024 09:00"} for day in (1, 13)]
    store.load("dated", file("dated.json", *dated), *TIMED, "--time-zone", "UTC")
    assert store.decisions("dated")[0]["decided_at"] == MARCH
    mistyped = store.run("import", "b", path, "--arm", "banner", "--reward", "click")
    assert "has no column 'click'. Did you mean 'clicked'" in mistyped.stderr


def test_the_pages_example_imports(store, file):
    page = (Path(__file__).parents[2] / "docs/import-export.md").read_text()
    example = page.partition("```json\n")[2].partition("```")[0]
    assert store.load("b", file("example.jsonl", example)) == {"added": 2, "rewards": 2}
    assert [
        field for field in [*DecisionLine.model_fields, *CSV_COLUMNS] if f"`{field}`" not in page
    ] == []


def test_a_zero_is_silence_only_where_silence_is_zero(store, file):
    path = file("log.csv", "banner,clicked", "a,0", "a,1", "a,")
    assert store.load("zero", path, *COLUMNS)["rewards"] == 1
    settings = ["--settings", '{"missing_reward": null, "arms": [{"id":"a","features":{"x":1}}]}']
    assert store.load("null", path, *COLUMNS, *settings)["rewards"] == 2
    assert store.decisions("null")[0]["arms"] == [{"id": "a", "features": {"x": 1}}]
    assert store.load("null", path, *COLUMNS, *settings) == {"known": 3}
    assert "exists, and has others" in store.run("import", "zero", path, *COLUMNS, *settings).stderr


@pytest.mark.parametrize("flags", [TIMED, COLUMNS], ids=["timed", "untimed"])
def test_identical_rows_are_distinct_and_a_mended_file_adds_only_what_was_mended(
    store, file, flags
):
    same = f"a,1,{MARCH}"
    path = file("log.csv", "banner,clicked,at", same, f"a,one,{MARCH}", same, f"a,0,{MARCH}")
    assert store.load("b", path, *flags) == {"added": 3, "rewards": 2, "bad": 1}
    assert store.bad_rows == ["line 3: clicked: 'one' is not a number"]
    assert store.load("b", path, *flags) == {"known": 3, "bad": 1}

    mended = path.read_text().replace("one", "1").replace(",", ";")
    packed = path.with_name("log.csv.gz")
    packed.write_bytes(gzip.compress(mended.encode()))
    assert store.load("b", packed, *flags) == {"added": 1, "rewards": 1, "known": 3}
    assert store.load("other", packed, *flags)["added"] == 4


def test_rows_with_no_time_are_not_mistaken_for_those_of_another_file(store, file):
    for month in ("may", "june"):
        assert store.load("b", file(f"{month}.csv", "banner,clicked", "a,0"), *COLUMNS) == {
            "added": 1
        }


def test_an_id_that_is_taken(store, file):
    one = {"decision_id": "x", "arm": "a", "decided_at": MARCH}
    path = file("log.jsonl", one, one)
    assert store.load("first", path) == {"added": 1, "bad": 1}
    assert store.bad_rows == ["line 2: the id 'x' is also that of line 1"]
    assert store.load("second", path)["added"] == store.load("second", path)["known"] == 1
    assert store.decisions("second")[0]["decision_id"] == "second:x"
    assert store.load("third", file("two.jsonl", one, one | {"decision_id": "third:x"}))["bad"] == 1

    other = file("other.jsonl", one | {"arm": "b"})
    assert "another arm or time" in store.run("import", "first", other).stderr
    assert store.load("first", other, "--id-prefix", "new-") == {"added": 1}


def importing(database, path, after_a_batch=lambda: None):
    report, limits = ImportReport(print), Limits()
    source = open_source(
        path, None, ChoiceColumns("banner", "clicked"), ReadOptions(), limits, report
    )
    target = TargetBandit(database, "b", None, {}, limits)
    Importer(database, target, limits, ImportOptions(), report).run(source, after_a_batch)
    return report


def test_an_interrupted_import_is_finished_by_two_at_once(database, file):
    path = file("log.csv", "banner,clicked", *["a,1", "a,0", "b,0"] * 800)

    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        importing(database, path, interrupt)
    assert 0 < (before := current(database).decisions) < 2400
    with ThreadPoolExecutor() as threads:
        reports = list(threads.map(importing, [database] * 2, [path] * 2))
    assert sum(report.added for report in reports) == 2400 - before
    assert (current(database).decisions, current(database).rewarded_decisions) == (2400, 800)


def test_a_dry_run_counts_the_same_and_leaves_nothing(store, file, tmp_path):
    path = file("log.csv", "banner,clicked", "a,1", ",1", "b,0")
    expected = {"added": 2, "rewards": 1, "bad": 1}
    assert store.load("b", path, *COLUMNS, "--dry-run") == expected
    assert not (tmp_path / "store").exists()
    assert store.load("b", path, *COLUMNS) == expected
    assert store.load("b", path, *COLUMNS, "--dry-run") == {"known": 2, "bad": 1}
    store.load("c", path, *COLUMNS, "--dry-run")
    assert "none is named 'c'" in store.run("export", "c", tmp_path / "c.csv").stderr


def test_each_bad_line_has_its_reason_and_spoils_no_other(store, file, tmp_path):
    good, deep = {"arm": "a", "decided_at": MARCH}, {}
    for _ in range(40):
        deep = {"x": deep}
    slate = [{"arm": arm, "probability": 0.5} for arm in "ab"]
    faults = [
        ('{"arm": "a", "reward": NaN}', "not valid JSON"),
        ("[1]", "not a JSON object"),
        (good | {"rewrd": 1}, "did you mean 'reward'"),
        (good | {"arm": "a\0"}, "arm: must be printable"),
        (good | {"reward": 1e16}, "too large"),
        (good | {"probability": 0}, "probability: must be greater than 0"),
        (good | {"decided_at": time.time() + 3600}, "in the future"),
        (good | {"decided_at": "2024-03-01T09:00"}, "needs a time zone"),
        (good | {"context": deep}, "nested more than 32 deep"),
        (good | {"context": {"k" * 2000: 1}}, "may have 1024 characters"),
        (good | {"arms": ["b"]}, "does not list 'a'"),
        (good | {"arms": ["a", *map(str, range(5000))]}, "over the limit of 5,000"),
        (good | {"slots": slate[::-1]}, "must start with the arm"),
        (good | {"slots": slate, "reward": 1}, "which arm earned what"),
        (good | {"rewards": [{"value": 1, "arm": "b"}]}, "rewards.0.arm"),
        ({"arm": "a", "subject": "ann"}, "required with a subject"),
    ] * 2
    path = file("log.jsonl", good, *(line for line, _ in faults), good)
    listing = tmp_path / "bad.txt"
    assert store.load("b", path, "--bad-rows", listing) == {"added": 2, "bad": len(faults)}
    assert store.bad_rows[20:] == [f"More are in {listing}."]
    reported = zip(listing.read_text().splitlines(), faults, strict=True)
    for line, (text, (_, reason)) in enumerate(reported, 2):
        assert text.startswith(f"line {line}: ")
        assert reason in text


@pytest.mark.parametrize(
    ("lines", "flags", "message"),
    [
        ([""], [], "is empty"),
        (["banner,clicked", "a,1"], [], "--arm COLUMN and --reward COLUMN"),
        (["banner,clicks", "a,1"], COLUMNS, "Did you mean 'clicks'"),
        (["banner,clicked", ",1"], COLUMNS, "no row that can be imported"),
        (["banner,clicked,at", "a,1,03/04/2024 10:00Z"], TIMED, "--dates"),
        ([[{"arm": "a"}]], [], "jq -c"),
        ([{"banner": "a"}], [], "--arm and --reward"),
        ([{"belated_format": 2}, {"arm": "a"}], [], "has format 2"),
        (['{"belated_format": 1,', {"arm": "a"}], [], "has the settings, is not JSON"),
        ([",".join(CSV_COLUMNS[1:])], [], "no column 'decision_id'"),
        ([{"arm": "a"}], ["--keep-lift"], "--keep-lift: needs"),
        ([{"arm": "a"}], ["--settings", '{"polcy": 1}'], "did you mean 'policy'"),
    ],
)
def test_a_file_that_cannot_be_used_makes_no_bandit(store, file, lines, flags, message):
    result = store.run("import", "b", file("log", *lines), *flags)
    assert result.exit_code == 1
    assert message in result.stderr
    assert store.run("export", "b", "-", "--format", "csv").exit_code == 1
