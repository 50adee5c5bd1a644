"""Is anything wrong?"""

import numpy as np
from playwright.sync_api import expect

from tests import lift_traffic
from tests.console.reading import assert_fits, come_back, open_bandit, section

DAY = 86_400


def send_day(service, name, day, reward_of, unit=1, delay=60):
    """`reward_of` takes a decision's number, and gives None for silence."""
    times = range(day * DAY, (day + 1) * DAY, 200)
    baskets = unit * np.random.default_rng(day).uniform(5, 50, len(times))
    answers = service.api.decide_batch(
        [
            {"bandit": name, "arms": ["a"], "timestamp": time, "context": {"basket": basket}}
            for time, basket in zip(times, baskets, strict=True)
        ]
    )
    rewards = [
        {"decision_id": answer["decision_id"], "reward": reward, "timestamp": time + delay}
        for number, (time, answer) in enumerate(zip(times, answers, strict=True))
        if (reward := reward_of(number)) is not None
    ]
    service.api.reward_batch(rewards)


def one_in_five(number):
    return None if number % 5 else 1


def test_a_unit_that_changes_and_rewards_that_stop(page, service, name):
    service.put(name, policy="uniform", replay=True, reward_window_seconds=3600)
    send_day(service, name, 0, one_in_five)
    open_bandit(page, service, name)
    expect(section(page, "Findings")).to_have_text("No problems found.")

    send_day(service, name, 1, one_in_five, unit=100)
    send_day(service, name, 2, lambda _: None, unit=100)
    come_back(page)
    expect(section(page, "Findings")).to_contain_text("context.basket jumped")
    expect(section(page, "Findings")).to_contain_text("Rewards have stopped")
    assert_fits(page, 320)


def test_a_loss_to_the_control_group_is_on_the_page_and_in_the_list(page, service, name):
    lift_traffic.send(service, name, incumbent="sale")
    open_bandit(page, service, name)
    expect(section(page, "Findings")).to_contain_text("than the control group")
    page.get_by_role("link", name="Bandits").click()
    page.get_by_label("Filter by name").fill(name)
    expect(section(page, "Bandits")).to_contain_text("losing to its control group")


def test_warnings_about_the_settings_show_only_while_they_are_true(page, service, name):
    service.put(name, policy="uniform", replay=True, reward_window_seconds=600)
    send_day(service, name, 0, lambda number: number % 2 if number % 11 else None, delay=7200)
    open_bandit(page, service, name)
    expect(section(page, "Findings")).to_contain_text("missed the window of 10 min")

    service.api.patch_bandit(name, reward_window_seconds=DAY)
    service.sync(name)
    come_back(page)
    expect(section(page, "Findings")).to_have_text("No problems found.")  # with 91% reported


def test_slots_are_not_counted_as_decisions(page, service, name):
    service.put(name, policy="uniform")
    first, *_ = service.decide_many(name, 200, arms=["a", "b", "c", "d"], slots=3)
    for slot in first["slots"][:2]:
        service.reward(first["decision_id"], 1, arm=slot["arm"])
    open_bandit(page, service, name)
    figures = section(page, "Counts").locator(".figure").all_inner_texts()
    assert figures[:3] == ["200", "1", "199"]
