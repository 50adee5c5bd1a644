import json
import subprocess
import sys

import numpy as np
import pytest

from belated.cli import evaluate_log
from belated.cli.evaluate_log import named_candidates
from belated.domain.errors import InvalidInput
from belated.domain.settings import Settings
from tests import commands

ARMS, PAYS = ["[red]plain", "sale"], [0.2, 0.6]


@pytest.fixture(scope="module")
def shop(service):
    """Ten minutes of an even split, under the default window of a week."""
    service.put("evaluated", policy="uniform", replay=True, seed=0, arms=ARMS)
    requests = [{"bandit": "evaluated", "timestamp": time} for time in range(660)]
    answers = service.call("POST", "/decide/batch", {"requests": requests})["results"]
    rng = np.random.default_rng(0)
    rewards = [
        {"decision_id": answer["decision_id"], "reward": 1, "timestamp": time + 30}
        for time, answer in enumerate(answers[:630])
        if rng.random() < PAYS[ARMS.index(answer["arm"])]
    ]
    service.call("POST", "/reward/batch", {"rewards": rewards})
    store = ["--data-dir", service.data_dir]
    return lambda *flags, name="evaluated": commands.run("evaluate", name, *store, *flags)


def test_young_traffic_is_told_which_window_to_ask_for_and_then_gets_an_answer(shop):
    refused = shop()
    assert refused.exit_code == 1
    assert refused.stderr.endswith("belated evaluate evaluated --window 1m\n")

    flags = ["--window", "1m", "--policy", "lin-ts", "--arm", ARMS[0], "--arm", ARMS[1]]
    answer = json.loads(shop(*flags, "--json").stdout)
    assert (answer["decisions"], answer["log"]["pending"]) == (600, 60)
    assert [each["verdict"] for each in answer["candidates"]] == ["better", "worse", "better"]
    fixed = [each["doubly_robust"]["value"] for each in answer["candidates"][1:]]
    assert fixed == pytest.approx(PAYS, abs=0.08)


def test_arms_are_compared_on_more_decisions_than_policies_are_replayed_on(shop, monkeypatch):
    monkeypatch.setattr(evaluate_log, "REPLAYED", 20)
    answer = json.loads(shop("--window", "1m", "--arm", "sale", "--json").stdout)
    assert (answer["decisions"], answer["comparison"]["leader"]) == (600, "sale")
    assert answer["comparison"]["verdict"] == "winner"
    limited = json.loads(shop("--window", "1m", "--arm", "sale", "--json", "--limit", "90").stdout)
    assert (limited["decisions"], limited["first_time"]) == (90, 510)
    assert "'sail' was never on offer" in shop("--window", "1m", "--arm", "sail").stderr


def test_an_arm_that_is_no_longer_shown_points_to_min_exploration(shop, service, name):
    service.put(name, policy="lin-ucb", replay=True, reward_window_seconds=1, seed=0)
    for time, count in enumerate([30, 300, 1]):
        pays = dict(zip(ARMS, [0, 1], strict=True))
        service.train(name, pays, count, ARMS, timestamp=10 * time)
        service.sync(name)
    text = " ".join(shop("--arm", ARMS[0], name=name).stdout.split())
    assert "always [red]plain no support -" in text
    assert "Set min_exploration" in text


def test_a_candidate_keeps_the_settings_that_it_does_not_change():
    present = Settings(missing_reward=None, seed=7)
    now, policy, setting = named_candidates(
        present, ['{"name": "lin-ts", "nu": 2}'], ['{"min_exploration": 1}']
    )
    assert now.plays == present
    assert policy.plays == Settings(policy={"name": "lin-ts", "nu": 2}, missing_reward=None, seed=7)
    assert setting.plays == Settings(min_exploration=1, missing_reward=None, seed=7)


@pytest.mark.parametrize(
    ("policies", "settings", "message"),
    [
        (["lints"], [], "did you mean 'lin-ts'"),
        ([], ["{min_exploration: 1}"], "not valid JSON"),
        ([], ["0.1"], "must be a JSON object"),
        ([], ['{"sticky_seconds": 5}'], "unknown setting to evaluate"),
    ],
)
def test_a_bad_candidate_is_explained(policies, settings, message):
    with pytest.raises(InvalidInput, match=message):
        named_candidates(Settings(), policies, settings)


def test_the_other_commands_do_not_wait_for_torch():
    check = "import sys, belated.cli.main; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
