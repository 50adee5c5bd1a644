import pytest

from belated import BelatedError
from belated.files.options import ReadOptions
from belated_sim.cli.run import run
from belated_sim.tables import labelled_table


@pytest.fixture
def customers(tmp_path):
    rows = [f"u{i};{i},5;{i % 2};EU;{'[/gold]' if i % 2 else 'free'}" for i in range(200)]
    path = tmp_path / "customers.csv"
    path.write_text("\n".join(["id;spent;paid;region;Plan", *rows, "u;1,5;0;EU;"]))
    return path


def test_a_table_is_replayed_and_left_as_it_was(customers, tmp_path, capsys):
    before = customers.read_text()
    run(str(customers), "plan", policy=["lin-ucb"], in_process=True, output=tmp_path)
    last_round = (tmp_path / "customers-regret.csv").read_text().splitlines()[-1].split(",")
    assert float(last_round[3]) < 50  # guessing loses 100
    assert customers.read_text() == before
    said = capsys.readouterr().err
    assert "line 202: Plan: has no value" in said
    assert "'paid' gives the outcome away" in said


def test_a_row_of_totals_is_not_an_arm(tmp_path):
    (path := tmp_path / "plans.csv").write_text("plan,spent\n" + "a,1\nb,2\n" * 5 + "Total,15")
    said = []
    assert set(labelled_table(path, ReadOptions(), "plan", [], said.append).labels) == {"a", "b"}
    assert "  line 12: it looks like a row of totals" in said


def test_two_spellings_of_a_label_are_warned_of(tmp_path):
    (path := tmp_path / "plans.csv").write_text("plan,spent\n" + "gold,1\nfree,1\n" * 5 + "Gold,1")
    said = []
    labelled_table(path, ReadOptions(), "plan", [], said.append)
    [warning] = [line for line in said if "taken as different arms" in line]
    assert "'Gold'" in warning
    assert "'gold'" in warning


def test_an_ignored_column_is_neither_context_nor_warned_of(customers):
    said = []
    problem = labelled_table(customers, ReadOptions(), "plan", ["PAID"], said.append)
    assert set(problem.context(0)) == {"id", "spent", "region"}
    assert "Warning" not in "".join(said)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (None, "Give --label.*could serve: 'paid'"),
        ("Plam", "Did you mean 'Plan'"),
        ("spent", "is a quantity"),
        ("id", "too many for arms"),
        ("region", "the same in every row"),
    ],
)
def test_a_label_that_cannot_serve_says_why(customers, label, message):
    with pytest.raises((BelatedError, BelatedError), match=message):
        labelled_table(customers, ReadOptions(), label, [], print)


def test_the_adult_census_is_read_as_it_is(real_data):
    said = []
    problem = labelled_table(
        real_data / "uci/adult.csv.gz", ReadOptions(), "label", [], said.append
    )
    assert said == ["Rows: 48,842. Arms: 2. Features: 14."]
    assert {type(value) for value in problem.context(0).values()} == {float, str}
