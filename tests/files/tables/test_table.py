import gzip
import tracemalloc
from datetime import UTC, datetime

import pytest

from belated.domain.errors import InvalidInput
from belated.files.options import ReadOptions
from belated.files.tables import open_table
from belated.files.tables.text import TextFile

CLEAN = """\
shown at,city,postcode,basket,member
2026-04-03T09:30:00Z,Zürich,08001,1234.5,true
2026-04-13T17:05:00Z,Málaga,29001,-0.25,false
2026-04-14T00:00:00Z,,75001,,true
"""
EUROPEAN = """\
shown at;city;postcode;basket;member
03.04.2026 11:30;Zürich;08001;1.234,50 €;TRUE
13.04.2026 19:05;Málaga;29001;-0,25 €;FALSE
14.04.2026 02:00;;75001;;TRUE
"""
AMERICAN = """\
shown at,city,postcode,basket,member
4/3/26 11:30 AM,Zürich,08001,"$1,234.50",Yes
4/13/26 7:05 PM,Málaga,29001,($0.25),No
4/14/26 2:00 AM,N/A,75001,#N/A,Yes
"""
MORNING = datetime(2026, 4, 3, 9, 30, tzinfo=UTC).timestamp()
ROWS = [
    (MORNING, "Zürich", "08001", 1234.5, True),
    (datetime(2026, 4, 13, 17, 5, tzinfo=UTC).timestamp(), "Málaga", "29001", -0.25, False),
    (datetime(2026, 4, 14, tzinfo=UTC).timestamp(), None, "75001", None, True),
]
VARIANTS = {
    "clean": CLEAN,
    "european": EUROPEAN,
    "american": AMERICAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,,\n  \n"),
    "sep line": "sep=;\n" + EUROPEAN,
    "unusual sep line": "sep=^\n" + CLEAN.replace(",", "^"),
    "title": "Visits, by city\n\n" + CLEAN,
    "padded title": "Visits;;;;\nSaved:;1 May;;;\n;;;;\n" + EUROPEAN,
    "header case": CLEAN.replace("shown at,city", " Shown_At ,CITY"),
    "unnamed index": "".join(f"{i or ''},{x}\n" for i, x in enumerate(CLEAN.splitlines())),
    "combining accents": CLEAN.replace("ü", "u\u0308"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "windows-1252": EUROPEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode("utf-8-sig")),
}


@pytest.fixture
def table_of(tmp_path):
    def write(content, **flags):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_table(path, ReadOptions(**flags))

    return write


def values(table, name, kind="value"):
    read = getattr(table, kind)(table.column(name))
    found = table.read(read, lambda line, reason: pytest.fail(f"{line}: {reason}"))
    return [each.timestamp() if kind == "time" else each for each in found]


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_gives_the_rows_of_the_clean_file(table_of, variant):
    table = table_of(VARIANTS[variant], time_zone="Europe/Paris")
    others = [values(table, name) for name in ("city", "postcode", "basket", "member")]
    assert list(zip(values(table, "shown at", "time"), *others, strict=True)) == ROWS
    assert len(table.columns) == 5


@pytest.mark.parametrize(
    "text",
    [
        "2026-04-03 09:30:00",
        "2026-04-03T11:30:00+0200",
        "2026-04-03 09:30:00 UTC",
        "2026/4/3 9:30",
        "20260403093000",
        "3 April 2026 09:30",
        "Apr 3, 2026 9:30 AM",
        "03-Apr-26 09:30",
        "Fri, 03 Apr 2026 04:30:00 -0500",
        "Fri Apr 03 2026 11:30:00 GMT+0200",
        f"{MORNING:.0f}",
        f"{MORNING:.0f}000",
        "46115,39583333",
    ],
)
def test_spellings_of_a_time(table_of, text):
    assert values(table_of(f"n;at\n1;{text}", time_zone="UTC"), "at", "time") == [MORNING]


@pytest.mark.parametrize("text", ["09:30", "April", "7", "2026-02-30", "soon"])
def test_part_of_a_time_is_not_completed(table_of, text):
    table = table_of(f"n;at\n1;{text}", time_zone="UTC")
    with pytest.raises(pytest.fail.Exception, match="is not a date or time"):
        values(table, "at", "time")


@pytest.mark.parametrize(
    ("content", "kind", "flag", "answer", "expected"),
    [
        ('n,x\n1,"1,234"', "value", "decimal", "point", 1234),
        ("n;x\n1;1,234", "value", "decimal", "comma", 1.234),
        ("n;x\n1;1.234", "number", "decimal", "comma", 1234),
        ("n,x\n1,03/04/2026 09:30Z", "time", "dates", "day-first", MORNING),
        ("n,x\n1,04/03/2026 09:30Z", "time", "dates", "month-first", MORNING),
        ("n,x\n1,2026-04-03 10:30", "time", "time_zone", "+01:00", MORNING),
        ("n,x\n1,2026-04-03 15:00 IST", "time", "time_zone", "Asia/Kolkata", MORNING),
        ("n:x\n1:2", "value", "separator", ":", 2),
        ("Saved,today\nn,x\n1,2", "value", "header_line", 2, 2),
    ],
)
def test_an_ambiguity_names_the_flag_that_settles_it(
    table_of, content, kind, flag, answer, expected
):
    with pytest.raises(InvalidInput, match="--" + flag.replace("_", "-")):
        values(table_of(content), "x", kind)
    assert values(table_of(content, **{flag: answer}), "x", kind) == [expected]


@pytest.mark.parametrize("rows_before", [0, 100_000])
def test_a_file_that_is_not_unicode_says_how_it_was_read(table_of, rows_before):
    content = ("n,x\n" + "1,Rome\n" * rows_before + "1,Москва").encode("cp1251")
    [warning] = table_of(content).file.warnings
    assert "read as Windows-1252" in warning
    assert "--encoding" in warning
    table = table_of(content, encoding="cp1251")
    assert (values(table, "x")[-1], table.file.warnings) == ("Москва", [])


@pytest.mark.parametrize("city", ["Rome", "é", "Ã€", "東京", "😀", "x\0"])
@pytest.mark.parametrize("rows_before", [0, 2_000])
def test_utf_8_is_never_taken_for_another_encoding(table_of, city, rows_before):
    table = table_of("n,x\n" + "1,Rome\n" * rows_before + f"1,{city}")
    assert (values(table, "x")[-1], table.file.warnings) == (city, [])


def test_a_wrong_encoding_is_refused(table_of):
    with pytest.raises(InvalidInput, match="--encoding: unknown encoding"):
        table_of(CLEAN, encoding="klingon")
    table = table_of(("n,x\n" + "1,Köln\n" * 50_000).encode() + "1,Köln".encode("cp1252"))
    with pytest.raises(InvalidInput, match=r"is not utf-8 text.*--encoding"):
        values(table, "x")


def test_the_rest_of_the_file_settles_what_it_can(table_of):
    assert values(table_of("x;y\n1,234;0,5"), "x") == [1.234]
    assert values(table_of("x,y\n1.234,a"), "x") == [1.234]
    sorted_log = "n,at\n" + "1,04/03/2026 09:30Z\n" * 1500 + "1,04/13/2026 09:30Z"
    assert values(table_of(sorted_log), "at", "time")[0] == MORNING


def test_what_first_appears_far_down_is_read(table_of):
    table = table_of(("n;price;city\n" + "1;;Rome\n" * 40_000 + "1,5;2,5;Köln").encode("cp1252"))
    assert [values(table, name)[-1] for name in ("n", "price", "city")] == [1.5, 2.5, "Köln"]


def test_a_bad_row_is_reported_by_its_line_and_spoils_no_other(table_of):
    table = table_of('Title\na,b\n"x\ny",1\nx\nx,2,3\n"x,4\n\nx,oops\na,b\n' + "x,5\n" * 20)
    bad = {}
    assert list(table.read(table.value(table.column("b")), bad.__setitem__)) == [1] + [5] * 20
    assert list(bad) == [5, 6, 7, 9, 10]
    assert bad[9] == "b: 'oops' is not a number"


@pytest.mark.parametrize(
    ("first", "last", "skipped"),
    [
        ("-,-,-", "", {2: "units"}),
        (",EUR,class", "", {2: "units"}),
        ("", 'Grand Total:,"1,234.5",3', {6: "totals"}),
        (",kg,-", "TOTAL,,3", {2: "units", 6: "totals"}),
        ("c,-,-", "c,5,1", {}),
        ("none,,", "", {}),
        ("Total,1,0", "Total,5,1", {}),  # It is a name here.
        ("", "Total,5,yes", {}),
    ],
)
def test_rows_of_units_and_totals_are_reported_and_not_read(table_of, first, last, skipped):
    table = table_of("\n".join(["brand,price,grade", first, "a,1,0", "b,2,1", "a,3,2", last]))
    bad = {}
    lines = [row.line for row in table.rows(bad.__setitem__)]
    assert bad == {line: f"it looks like a row of {kind}" for line, kind in skipped.items()}
    assert len(lines) == 3 + bool(first) + bool(last) - len(skipped)


def test_names_and_long_ids_stay_text(table_of):
    table = table_of("arm,id\nnone,12345678901234567\nNA,12345678901234568")
    assert values(table, "arm", "text") == ["none", "NA"]
    assert values(table, "id") == ["12345678901234567", "12345678901234568"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04", "Save it as CSV"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "not a whole gzip"),
        (b"town,cty\na,b", "Did you mean 'cty'"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(table_of, content, message):
    with pytest.raises(InvalidInput, match=message):
        table_of(content).column("city")


def test_memory_does_not_grow_with_the_file(table_of):
    table = table_of("id,x\n" + "".join(f"{i:0>200},{i}.5\n" for i in range(20_000)))
    features = table.features(table.columns)
    tracemalloc.start()
    count = sum(1 for _ in table.read(features, print))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 20_000
    assert peak < table.file.size / 4


def test_the_lines_of_any_text_file(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_bytes(gzip.compress('{"a": "é\u2028"}\r\n{}'.encode("utf-16")))
    assert list(TextFile(path)) == ['{"a": "é\u2028"}\n', "{}"]
