from datetime import UTC, datetime

import pytest

from belated.domain.times import AmbiguousTime, parse_iso, parse_time, parse_zone


@pytest.mark.parametrize(
    ("text", "zone", "hour"),
    [
        ("2024-07-02 03:00:00 PDT", None, 10),
        ("2024-07-02 03:00:00 pdt", "UTC", 10),
        ("Jul 2, 2024 12:00 PM CEST", "Asia/Tokyo", 10),
        ("2024-07-02 05:00 CDT", "America/Chicago", 10),
        ("2024-07-02 11:00 BST", "Europe/London", 10),
        ("2024-07-02 18:00 PST", "Asia/Manila", 10),
        ("2024-07-02 10:00 GMT", "Europe/London", 10),
        ("2024-11-03 01:00 CDT", "America/Chicago", 6),
        ("2024-11-03 01:00 CST", "America/Chicago", 7),
    ],
)
def test_the_name_of_a_zone_is_read(text, zone, hour):
    moment = parse_time(text, zone and parse_zone(zone)).astimezone(UTC)
    assert (moment.hour, moment.minute) == (hour, 0)


@pytest.mark.parametrize("name", ["CST", "IST", "XYZ"])
@pytest.mark.parametrize("zone", [None, UTC])
def test_an_unknown_or_ambiguous_zone_is_never_dropped(name, zone):
    with pytest.raises(AmbiguousTime, match=f"has the zone {name}.*--time-zone"):
        parse_time(f"2024-07-02 10:00 {name}", zone)


def test_the_api_takes_only_iso_8601_with_a_zone():
    assert (
        parse_iso("2024-07-02t12:00:00+02:00") == datetime(2024, 7, 2, 10, tzinfo=UTC).timestamp()
    )
    for text in ("2024-07-02T10:00:00", "2 July 2024 10:00 UTC", "2024-07-02 03:00 PDT"):
        with pytest.raises(ValueError, match=r"time zone|must be Unix seconds"):
            parse_iso(text)
