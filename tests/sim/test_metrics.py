import httpx
from prometheus_client.parser import text_string_to_metric_families

from belated_sim import metrics
from belated_sim.experiment import Run
from belated_sim.servers import free_port
from belated_sim.simulation import Step


def scrape(port, policy):
    text = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
    return {
        sample.name.removeprefix("belated_sim_"): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.labels == {"policy": policy}
    }


def test_totals_start_at_zero_and_add_up_a_policys_seeds():
    policy, port = '{"name": "lin-ucb"}', free_port()
    runs = [Run(policy, 0), Run(policy, 1), Run("uniform", 0)]
    with metrics.serve(runs, "127.0.0.1", port):
        before = scrape(port, policy)
        for run in runs:
            run.steps += [Step(regret=0.25, best=1), Step(regret=0, best=0.5)]
        after = scrape(port, policy)
    assert before == {"seeds": 2, "rounds_total": 0, "regret_total": 0, "best_reward": 0}
    assert after == {"seeds": 2, "rounds_total": 4, "regret_total": 0.5, "best_reward": 3}
