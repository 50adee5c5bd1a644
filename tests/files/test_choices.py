"""The one reader of past choices, and the two commands that use it."""

import json

import pytest

from belated.domain.errors import InvalidInput
from belated.files.choices import choice_reader
from belated.files.options import ChoiceColumns, ReadOptions
from belated.files.tables import open_table
from tests import commands

NOON = 1_717_243_200  # 2024-06-01T12:00:00Z
TIMED = {"time": "sent", "reward_time": "won_at"}


@pytest.fixture
def read(file):
    """The choices, the bad rows by line, and the warnings."""

    def read(*lines, arm="deal", reward="won", zone="UTC", **columns):
        table, bad = open_table(file("log", *lines), ReadOptions(time_zone=zone)), {}
        reader = choice_reader(table, ChoiceColumns(arm, reward, **columns))
        return list(table.read(reader, bad.__setitem__)), bad, table.file.warnings

    return read


def test_csv_and_json_lines_give_the_same_choices(read):
    columns = TIMED | {"subject": "who", "probability": "p", "arm_feature": ["price"]}
    table = read(
        "Deal,won,sent,won_at,who,p,price,tier",
        f"7,2.5,{NOON},{NOON + 90},ann,0.25,3,gold",
        f"none,,{NOON},,NULL,,4,",
        **columns,
    )
    first = {"Deal": 7, "won": "2.5", "sent": NOON, "won_at": "2024-06-01 12:01:30", "who": "ann"}
    second = {"Deal": "none", "won": None, "sent": NOON, "who": None, "price": 4}
    assert read(first | {"p": 0.25, "price": 3, "tier": "gold"}, second, **columns) == table
    (paid, silent), _, _ = table
    assert (paid.arm, paid.reward, paid.delay, paid.subject) == ("7", 2.5, 90, "ann")
    assert (paid.context, paid.arm_features) == ({"tier": "gold"}, {"price": 3})
    assert (silent.reward, silent.probability, silent.subject) == (None, None, None)


@pytest.mark.parametrize(
    ("won_at", "zone", "delay"),
    [
        ("2024-06-01", "UTC", 0),
        ("2024-06-01 00:00:00", "UTC", 0),
        ("1 June 2024", "America/Denver", 0),
        ("2024-06-02", "Pacific/Auckland", 0),  # There it is already the 2nd.
        ("2024-06-01T12:00Z", "UTC", 0),
        ("2024-06-01T12:00:30Z", "UTC", 0),
        ("2024-06-02", "UTC", 12 * 3600 - 30.5),
        ("2024-05-31", "UTC", None),
        ("2024-06-01", "Pacific/Auckland", None),
        ("2024-06-01T11:59Z", "UTC", None),
        ("2024-06-01T12:00:29Z", "UTC", None),
        ("2024-06-01T12:00:30.25Z", "UTC", None),
    ],
)
def test_a_coarse_reward_time_is_early_only_if_all_of_it_is(read, won_at, zone, delay):
    row = f"a,1,{NOON + 30.5},{won_at}"
    choices, bad, _ = read("deal,won,sent,won_at", row, zone=zone, **TIMED)
    assert [each.delay for each in choices] == ([] if delay is None else [delay])
    assert bad == ({2: "won_at: is before sent"} if delay is None else {})


def test_a_failure_is_kept_whatever_stands_for_its_reward_time(read):
    rows = [f"a,0,{NOON},{never}" for never in ("1970-01-01", "0000-00-00 00:00:00", "0")]
    choices, bad, _ = read("deal,won,sent,won_at", *rows, **TIMED)
    assert ([each.reward_time for each in choices], bad) == ([None] * 3, {})


def test_what_a_database_writes_for_no_value_is_no_arm(read):
    nulls = ["\\N", "null", "NULL", "NaN", "#N/A", "NA", "(null)"]
    choices, bad, _ = read("deal,won", *(f"{arm},1" for arm in ["none", *nulls]))
    assert [each.arm for each in choices] == ["none"]
    assert list(bad.values()) == ["deal: has no value"] * len(nulls)
    _, bad, _ = read({"deal": "NULL", "won": 1}, {"deal": ["a"], "won": 1})
    assert bad == {1: "deal: has no value", 2: "deal: must be a string or a number"}


@pytest.mark.parametrize(
    "arms", [("Gift", "gift"), ("20", "20.0"), ("9.5", "9.50"), ("07", "7"), ("two up", "two_up")]
)
def test_two_spellings_of_an_arm_are_both_named(read, arms):
    _, _, [warning] = read("deal,won", *[f"{arms[0]},1"] * 1_500, "other,0", f"{arms[1]},0")
    assert f"{arms[0]!r} and {arms[1]!r}" in warning


def test_arms_that_only_look_alike_get_no_warning(read):
    arms = ["5", "-5", "50", "0.5", "1-11", "11-1", "12345678901234567", "12345678901234568"]
    assert read("deal,won", *(f"{arm},1" for arm in arms))[2] == []


def test_letters_are_outcomes_only_in_the_reward(read):
    choices, _, _ = read("deal,won,sex", "a,T,f", "a,f,f", "a,y,f", "a,N,f")
    assert [each.reward for each in choices] == [1, 0, 1, 0]
    assert choices[0].context == {"sex": "f"}


def test_nested_keys_are_columns_and_leave_the_context(read):
    rows = [{"shown": {"deal": "a", "page": 2}, "meta": {"id": 1}, "a.b": 1}] * 1_200
    last = {"shown": {"deal": "b"}, "result": {"order": {"Total": "1,234.50"}}}
    names = {"arm": "shown.deal", "reward": "result.order.total", "ignore": ["meta", "a.b"]}
    choices, bad, _ = read(*rows, last, **names)
    assert (choices[0].context, choices[0].reward, bad) == ({"shown": {"page": 2}}, None, {})
    assert (choices[-1].context, choices[-1].reward) == ({}, 1234.5)
    with pytest.raises(InvalidInput, match=r"Did you mean 'shown\.deal'"):
        read(*rows, arm="shown.dael")


def test_import_and_evaluation_use_the_same_rows(store, file):
    """Calls pay half of the time, and nobody noted when. Letters pay a fifth of the time."""
    rows = []
    for n in range(150):
        common = {"sent": NOON + n, "p": None if n < 5 else 0.5, "user": {"tags": ["x"], "n": 1}}
        rows.append(common | {"deal": "call", "won": n % 2})
        outcome = {"won": False} if n % 5 else {"won": True, "won_at": "2024-06-01"}
        rows.append(common | {"deal": "letter"} | outcome)
    path = file("log.jsonl", *rows, {"deal": "\\N", "sent": NOON})
    flags = "--arm deal --reward won --time sent --reward-time won_at --probability p"
    flags = [*flags.split(), "--time-zone", "UTC"]
    assert store.load("b", path, *flags) == {"added": 300, "rewards": 105, "bad": 1}

    answer = json.loads(commands.run("evaluate", path, *flags, "--json").stdout)
    assert (answer["rows"], answer["decisions"]) == ({"used": 300, "unused": 0, "bad": 1}, 290)
    values = {each["name"]: each["self_normalised"] for each in answer["candidates"]}
    assert values["always call"]["value"] == pytest.approx(0.5, abs=0.01)
    assert values["always letter"]["value"] == pytest.approx(0.2, abs=0.01)
    assert "The 75 rewards with no time were known at once." in answer["assumptions"]


def test_pythons_nan_is_missing_in_json_lines_as_in_csv(read):
    nan = float("nan")
    line = {"deal": 'a "NaN', "won": nan, "age": nan, "NaN": [1, nan]}
    [choice], bad, _ = read(line, line | {"age": float("inf")})
    assert (choice.arm, choice.reward, list(bad)) == ('a "NaN', None, [2])
    assert choice.context == {"age": None, "NaN": [1, None]}
