"""The service's wall clock steps, while the database's does not."""

import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

from benchmarks.cluster import postgres_cluster
from tests.faults.audit import under_load
from tests.servers import require

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="it preloads a library, as on Linux")

DAY = 86_400


@pytest.mark.slow
def test_the_clock_steps_forward_and_back(tmp_path, short_timers, servers_are_installed):
    require(shutil.which("cc"), "A C compiler")
    library, shift = tmp_path / "shifted_clock.so", tmp_path / "shift"
    source = Path(__file__).with_name("shifted_clock.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)

    preload = {"LD_PRELOAD": str(library), "CLOCK_SHIFT": str(shift)}
    with postgres_cluster(env=preload, **short_timers) as cluster:
        with under_load(cluster) as load:
            for seconds in (DAY, -DAY, 0):
                shift.write_text(str(seconds))
                load.wait_for_visits()
                load.wait_for_new_models()
        [(span,)] = cluster.query("SELECT max(decided_at) - min(decided_at) FROM decisions")
    assert span > 1.9 * DAY, "the service saw the steps"
    assert load.statuses() == {200}
