"""The regret of runs in progress, for Prometheus."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from belated import BelatedError
from belated_sim.experiment import Run


@contextmanager
def serve(runs: Sequence[Run], host: str, port: int) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(_Totals(runs))
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise BelatedError(f"Cannot serve metrics on {host}:{port}: {error}") from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


class _Totals(Collector):
    """A policy's seeds are added up, so that there are only as many series as policies."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs

    def collect(self) -> list[Metric]:
        counter = partial(CounterMetricFamily, labels=["policy"])
        gauge = partial(GaugeMetricFamily, labels=["policy"])
        seeds = gauge("belated_sim_seeds", "Runs of the policy.")
        rounds = counter("belated_sim_rounds", "Rounds played.")
        regret = counter("belated_sim_regret", "Mean reward lost against the best arms.")
        best = gauge("belated_sim_best_reward", "Mean reward that the best arms offered.")
        for policy, count in Counter(run.policy for run in self._runs).items():
            steps = [step for run in self._runs if run.policy == policy for step in run.steps]
            seeds.add_metric([policy], count)
            rounds.add_metric([policy], len(steps))
            regret.add_metric([policy], sum(step.regret for step in steps))
            best.add_metric([policy], sum(step.best for step in steps))
        return [seeds, rounds, regret, best]
