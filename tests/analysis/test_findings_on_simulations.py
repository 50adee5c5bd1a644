"""A small version of the table that `python -m benchmarks.findings` prints."""

from contextlib import closing

import pytest

from belated.store.db import migrations
from belated.store.db.database import connect
from benchmarks.findings import DAY, TRAFFIC, looks


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with closing(connect(tmp_path_factory.mktemp("findings"))) as opened:
        migrations.upgrade(opened)
        yield opened


@pytest.mark.parametrize(("seed", "name"), list(enumerate(TRAFFIC)))
def test_a_fault_is_found_and_healthy_traffic_raises_nothing(database, seed, name):
    traffic = TRAFFIC[name]
    decisions = 5000 if "Rare" in name else 1500
    seen = list(looks(database, traffic, decisions, count=8, seed=seed))
    if name == "No batch at weekends":  # The first weekend cannot be told from an outage.
        seen = [(since, codes) for since, codes in seen if since > -7 * DAY]
    for since, codes in seen:
        assert codes <= ({traffic.fault} if since > 0 else set())
    assert seen[-1][1] == {traffic.fault} - {None}
