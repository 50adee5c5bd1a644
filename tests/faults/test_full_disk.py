"""The kernel refuses every write to a file, as it does when the disk is full."""

from contextlib import contextmanager

import psutil
import pytest

from belated_sim.servers import wait_for
from tests.faults.audit import under_load

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="only Linux limits a running process")


@contextmanager
def no_room_for(processes):
    usual = processes[0].rlimit(psutil.RLIMIT_FSIZE)
    for process in processes:
        process.rlimit(psutil.RLIMIT_FSIZE, (0, usual[1]))
    try:
        yield
    finally:
        for process in processes:
            process.rlimit(psutil.RLIMIT_FSIZE, usual)


def test_the_disk_is_full_for_longer_than_a_lease(embedded):
    def refusals():
        return sum(call.status == 503 for call in load.calls)

    with under_load(embedded) as load:
        with no_room_for(embedded.processes()):
            wait_for(lambda: refusals() >= 20)  # Four callers each retry once a second at most.
            assert embedded.api.http.get("/readyz").status_code == 503
            decision_id = load.visits[0].answer["decision_id"]
            assert embedded.api.http.get(f"/decisions/{decision_id}").status_code == 200
        wait_for(embedded.service.is_ready)
    assert load.statuses() == {200, 503}
