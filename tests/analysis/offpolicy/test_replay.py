from dataclasses import replace

import numpy as np
import pytest

from belated.analysis.offpolicy.candidates import changed
from belated.analysis.offpolicy.policies import ReplayedPolicy
from belated.analysis.offpolicy.replay import evaluate
from belated.domain.logged import LoggedDecision, LoggedMark, LoggedReward
from belated.domain.settings import Settings
from belated.engine.retrieve import retrieve_logged

SETTINGS = Settings(policy="lin-ucb", seed=0)
LINEAR = changed("linear", SETTINGS, {})
UNIFORM = changed("uniform", SETTINGS, {"policy": "uniform"})
PAYS = {"phone": {"a": 0.8, "b": 0.2}, "desk": {"a": 0.2, "b": 0.8}}


def traffic(count, seed=0, delay=lambda arm: 0):
    """An even split, which earns 0.5, as does either arm. The best policy earns 0.8."""
    rng, log = np.random.default_rng(seed), []
    for time in range(count):
        device, arm = list(PAYS)[rng.integers(2)], "ab"[rng.integers(2)]
        arrival = time + delay(arm)
        paid = [LoggedReward(1, arrival, arrival)] * int(rng.random() < PAYS[device][arm])
        context = f'{{"device":"{device}"}}'
        log.append(LoggedDecision(time, context, '["a","b"]', arm, [0.5, 0.5], paid))
    return log


def only(log, candidate, window=1e6, **options):
    [result] = evaluate(log, [candidate], window=window, **options)
    return result


def choices(log, settings=SETTINGS, marks=()):
    policy, found = ReplayedPolicy(settings, marks), []
    for decision in log:
        on_offer = retrieve_logged(decision.context, decision.arms)
        found.append(policy.probabilities(on_offer, decision.time).tolist())
        policy.follow(decision)
    return found


def test_a_learning_candidates_interval_covers_what_its_choices_were_worth():
    covered = 0
    for seed in range(20):
        log = traffic(200, seed, delay=lambda arm: 20)
        means = [
            list(PAYS["phone" if "phone" in each.context else "desk"].values()) for each in log
        ]
        truth = (np.array(choices(log)) * means).sum(axis=1).mean()
        low, high = only(log, LINEAR)["doubly_robust"]["interval"]
        covered += low <= truth <= high
    assert covered >= 16


def test_a_policy_that_reads_the_context_is_found_better_unless_rewards_come_too_late():
    quick, slow = (only(traffic(800, delay=lambda arm, d=d: d), LINEAR) for d in (5, 800))
    assert quick["verdict"] == "better"
    assert quick["doubly_robust"]["value"] == pytest.approx(0.8, abs=0.08)
    assert slow["self_normalised"]["value"] == pytest.approx(slow["logged_reward"])


def test_a_reward_changes_no_choice_until_it_has_arrived():
    log = traffic(200, delay=lambda arm: 30)
    # These happened at once, but were reported at time 100.
    told = [
        replace(each, rewards=[*each.rewards, LoggedReward(3, each.time, 100, "extra")])
        if each.time < 90 and each.arm == "a"
        else each
        for each in log
    ]
    without, with_them = choices(log), choices(told)
    assert without[:101] == with_them[:101]
    assert without[101:] != with_them[101:]


def test_silence_after_the_latest_mark_teaches_a_candidate_nothing():
    log = traffic(150)
    unsent = [each if each.time < 60 else replace(each, rewards=[]) for each in log]
    settings = Settings(policy={"name": "lin-ts", "nu": 5}, seed=0)
    marked = choices(unsent, settings, [LoggedMark(received_at=59, through=59)])
    assert len(set(map(tuple, marked[70:]))) == len(PAYS)
    assert len(set(map(tuple, choices(unsent, settings)[70:]))) > len(PAYS)


@pytest.mark.parametrize("count", range(120, 128))  # The model trains at one of these.
def test_the_reward_model_sees_no_outcome_before_it_predicts_it(count):
    def estimate(last_reward):
        *log, last = traffic(count)
        last = replace(last, arm="a", rewards=[LoggedReward(last_reward, last.time, last.time)])
        return only([*log, last], UNIFORM)["doubly_robust"]["value"]

    # The outcome moves the estimate by its weight alone, so it moved no prediction.
    assert estimate(1) - estimate(0) == pytest.approx(1 / count)


def test_the_reward_model_narrows_the_interval():
    """The policy learns to show `a`, and the device explains much of what that earns."""
    log = [
        replace(each, rewards=[LoggedReward(value, each.time, each.time)])
        for each in traffic(500)
        for value in [3 * ("phone" in each.context) + (each.arm == "a")]
    ]
    result = only(log, LINEAR)
    widths = [np.ptp(result[kind]["interval"]) for kind in ("doubly_robust", "self_normalised")]
    assert widths[0] < 0.9 * widths[1]


def test_pending_rewards_do_not_count_against_a_slow_arm():
    log = traffic(1500, delay=lambda arm: 600 * (arm == "b"))
    so_far = [
        replace(each, rewards=[reward for reward in each.rewards if reward.received_at <= 1500])
        for each in log
    ]
    result = only(so_far, UNIFORM, window=600, complete_through=1500)
    assert result["decisions"] == 901
    assert result["doubly_robust"]["value"] == pytest.approx(0.5, abs=0.05)
    assert only(so_far, UNIFORM, window=600)["doubly_robust"]["value"] < 0.43


def test_silent_decisions_are_left_out_where_silence_means_nothing():
    log = traffic(100)
    result = only(log, UNIFORM, silence=None)
    assert result["decisions"] == sum(bool(each.rewards) for each in log)
    assert result["logged_reward"] == 1


def test_decisions_with_no_chances_teach_but_are_not_judged():
    log = [replace(each, probabilities=None) if each.time < 300 else each for each in traffic(310)]
    assert only(log, LINEAR)["decisions"] == 10
    assert only(log, LINEAR)["effective_sample_size"] <= 5  # Untaught, it would be 10.
