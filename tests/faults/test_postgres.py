"""PostgreSQL goes away and comes back."""

import pytest

from belated_sim.servers import wait_for
from tests.faults.audit import under_load


@pytest.mark.parametrize("how", [pytest.param("stop", marks=pytest.mark.slow), "kill"])
def test_postgres_is_restarted(distributed, how):
    with under_load(distributed) as load:
        getattr(distributed.postgres, how)()
        try:
            wait_for(lambda: 503 in load.statuses())
            assert distributed.api.http.get("/readyz").status_code == 503
            assert distributed.api.http.get("/healthz").status_code == 200
        finally:
            distributed.postgres.start()
        wait_for(distributed.service.is_ready)
