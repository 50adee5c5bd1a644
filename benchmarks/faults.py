"""How long each fault is felt, with default settings: `python -m benchmarks.faults [PART ...]`."""

import sys
import time
from collections.abc import Callable

import numpy as np
import psutil

from belated_sim.servers import wait_for
from benchmarks import large_requests
from benchmarks.cluster import Cluster, postgres_cluster
from benchmarks.load import PAYS, Load
from benchmarks.overload import Overload
from benchmarks.servers import suspended

_OUTAGE_SECONDS = 8
_OVERLOAD_SECONDS = 240  # several times the lag that a learner allows itself


def takeover(cluster: Cluster) -> None:
    with Load(cluster) as load:
        load.wait_for_new_models()
        wait_for(lambda: cluster.learner_of(load.bandits[0])).kill()
        print(f"Learner killed: new models after {_seconds(load.wait_for_new_models):.1f} s")
    cluster.start()


def redis(cluster: Cluster) -> None:
    def watch(what: str, disturb: Callable[[], None] = lambda: None) -> None:
        began, ages = time.monotonic(), []
        while time.monotonic() < began + _OUTAGE_SECONDS:
            disturb()
            ages.append(_seconds(load.wait_for_new_models))
        print(f"Redis {what}: {_latencies(load, began)}; models up to {max(ages):.1f} s old")

    with Load(cluster) as load:
        load.wait_for_new_models()
        watch("well")
        watch("flushed", cluster.redis.flush)
        with suspended(psutil.Process(cluster.redis.process.pid)):
            watch("frozen")
        cluster.redis.kill()
        watch("killed")
        cluster.redis.start()


def postgres(cluster: Cluster) -> None:
    with Load(cluster) as load:
        load.wait_for_new_models()
        cluster.postgres.stop()
        cluster.postgres.start()
        back = time.monotonic()
        load.wait_for_new_models()
        learning = time.monotonic() - back
    failures = [call.began + call.seconds - back for call in load.calls if call.status != 200]
    print(
        f"PostgreSQL restarted: last 503 after {max([0, *failures]):.1f} s, "
        f"new models after {learning:.1f} s"
    )


def overload(cluster: Cluster) -> None:
    traffic, lags = Overload(cluster, "overloaded"), []
    with traffic.running():
        for _ in range(6):
            end, lag = time.monotonic() + _OVERLOAD_SECONDS / 6, 0
            while time.monotonic() < end:
                lag = max(lag, cluster.stats("overloaded")["lag"])
                time.sleep(0.5)
            lags.append(lag)
        ranking = cluster.api.decide("overloaded")["ranking"]
    error = max(abs((each["estimate"] or 0) - PAYS[each["arm"]]) for each in ranking)
    print(
        f"Slow learner: {traffic.sent:,} visits; highest lag in each sixth {lags} rows; "
        f"estimates within {error:.3f}"
    )
    cluster.api.delete_bandit("overloaded")


def large(cluster: Cluster) -> None:
    cluster.api.put_bandit("large")
    cluster.pause("large")
    bodies = {shape: large_requests.encode(shape, "large") for shape in large_requests.SHAPES}
    # With one worker left, every small request shares it with the large one.
    with suspended(*cluster.api_processes()[1:]), Load(cluster) as load:
        load.wait_for_new_models()
        for shape, (path, body) in bodies.items():
            began = time.monotonic()
            large_requests.send(cluster.api, path, body)
            took = time.monotonic() - began
            load.wait_for_visits()
            print(f"Beside {shape} ({took:.1f} s): {_latencies(load, began)}")


def _seconds(job: Callable[[], None]) -> float:
    began = time.monotonic()
    job()
    return time.monotonic() - began


def _latencies(load: Load, since: float) -> str:
    calls = [call for call in load.calls if call.began >= since and call.path == "/decide"]
    median, high, most = np.percentile([1000 * call.seconds for call in calls], [50, 99, 100])
    return f"decisions took {median:.0f} ms (median), {high:.0f} (p99), {most:.0f} (most)"


def main(names: list[str]) -> None:
    parts = {part.__name__: part for part in (takeover, redis, postgres, overload, large)}
    with postgres_cluster() as cluster:
        for name in names or parts:
            parts[name](cluster)


if __name__ == "__main__":
    main(sys.argv[1:])
