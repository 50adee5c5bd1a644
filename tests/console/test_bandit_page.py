from datetime import UTC, datetime
from itertools import product

import pytest
from playwright.sync_api import expect

from benchmarks.console import SHOP, run_shop
from benchmarks.segments import COUNTRIES
from tests.console.reading import assert_fits, come_back, look_up, open_bandit, rows, section

MARKUP = ["<script>alert(1)</script>", "<img src=x onerror=alert(1)>"]
ODD_NAMES = [*MARKUP, "__proto__", "constructor", "W" * 256]


@pytest.fixture(scope="module")
def shop(service):
    run_shop(service.api, decisions=3000, syncs=3)
    return service


def train(service, name, context, pays):
    service.train(name, pays, arms=list(pays), context=context)


def clock_time(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%H:%M:%S}"


def test_a_shop_shows_what_its_routes_say(page, shop):
    open_bandit(page, shop, SHOP)
    expect(section(page, "Counts")).to_contain_text("3,000")
    expect(page.get_by_text("policy auto")).to_be_visible()
    arms = shop.call("GET", f"/bandits/{SHOP}/arms")["arms"]
    expect(section(page, "Arms").locator("tbody tr")).to_contain_text(
        [f"{arm['arm']}{arm['decisions']:,}" for arm in arms]
    )
    expect(section(page, "Share of decisions").locator("polygon")).to_have_count(len(arms))
    hours = shop.call("GET", f"/bandits/{SHOP}/delays")["median_seconds"] / 3600
    expect(section(page, "How long rewards take")).to_contain_text(
        f"Half of the rewards arrive within {round(hours, 1):g} h"
    )
    for width in (320, 600, 900, 1020):
        assert_fits(page, width)


def test_a_chart_is_read_by_pointer_and_by_key(page, shop):
    open_bandit(page, shop, SHOP)
    chart = section(page, "Share of decisions").get_by_role("group")
    first, second, *_ = shop.call("GET", f"/bandits/{SHOP}/history")["points"]
    chart.hover(position={"x": 5, "y": 50})
    expect(chart.get_by_role("status")).to_contain_text(clock_time(first["time"]))
    chart.press("ArrowRight")
    expect(chart.get_by_role("status")).to_contain_text(clock_time(second["time"]))


def test_it_says_which_arm_is_better_and_which_cannot_be_compared(page, service, name):
    service.put(name, missing_reward=None, policy="uniform")
    service.train(name, {"good": 2, "poor": 1}, count=200, arms=["good", "poor"])
    service.train(name, {"alone": 5}, count=50, arms=["alone"])
    open_bandit(page, service, name)
    arms = section(page, "Arms")
    expect(arms).to_contain_text("good earns more than poor, but is not clearly the best of all.")
    expect(arms).to_contain_text("alone cannot be compared with good. They were never on offer")
    for width in (1200, 360):
        assert_fits(page, width)
        for arm, verdict in {"good": "leads", "poor": "worse", "alone": "cannot tell"}.items():
            expect(arms.locator("tbody tr", has_text=arm).get_by_text(verdict)).to_be_visible()


def test_it_says_who_wins_for_whom(page, service, name):
    service.put(name, missing_reward=None, min_exploration=1)
    for country, age in product(COUNTRIES, (20, 24, 25, 40, 60)):
        pays = {"a": 4 * (age < 25), "b": 3 * (country < "GB"), "c": 2}
        service.train(name, pays, count=30, arms=list(pays), context={"age": age, "in": country})
    service.sync(name)
    open_bandit(page, service, name)
    expect(section(page, "Features that matter").locator("tbody")).to_contain_text("age")
    best = {group: arm for group, arm, *_ in rows(section(page, "Who wins for whom"))}
    assert (best["under 25"], best.keys()) == ("a", {"under 25", "25 and over", *COUNTRIES})
    assert_fits(page, 360)


def test_it_claims_no_segment_where_there_is_none(page, service, name):
    service.put(name, missing_reward=None, policy="uniform")
    for bonus, device in enumerate(["phone", "tablet"]):
        service.train(name, {"a": 1 + 3 * bonus, "b": bonus}, 200, context={"device": device})
    open_bandit(page, service, name)
    expect(section(page, "Who wins for whom")).to_contain_text("No group is known to need an arm")


def test_findings_come_with_their_remedies(page, service, name):
    service.put(name, replay=True, reward_window_seconds=10)
    for timestamp in (0, 100_000):
        service.decide_many(name, 1000, timestamp=timestamp)
    service.sync(name)
    open_bandit(page, service, name)
    findings = service.call("GET", f"/bandits/{name}/findings")["findings"]
    assert findings
    expect(section(page, "Findings").get_by_role("listitem")).to_have_text(
        [finding["message"] + finding["remedy"] for finding in findings]
    )


def test_any_name_is_text_and_fits_a_phone(page, service):
    name, decision_id = "W" * 200, f"a/../b?c#d %2F {MARKUP[0]}"
    service.put(name, missing_reward=None, min_exploration=1)
    for odd in ODD_NAMES:
        pays = {arm: -3e12 * (arm != odd) for arm in ODD_NAMES}
        train(service, name, {MARKUP[1]: odd}, pays)
    asked = {"arms": ODD_NAMES, "context": {MARKUP[1]: "W" * 256}, "subject": MARKUP[1], "slots": 2}
    arm = service.decide(name, decision_id=decision_id, **asked)["arm"]
    service.reward(decision_id, 1, reward_id=MARKUP[0], arm=arm)
    service.sync(name)

    open_bandit(page, service, name)
    assert sorted(section(page, "Arms").locator(".arm").all_inner_texts()) == sorted(ODD_NAMES)
    expect(section(page, "Who wins for whom")).to_contain_text(MARKUP[1])
    for text, part in (
        (None, "Recent decisions"),
        (decision_id, "Rewards"),
        (MARKUP[1], "Decisions"),
    ):
        if text:
            look_up(page, text)
        expect(section(page, part)).to_contain_text(MARKUP[0])
        expect(page.locator("main script, main img")).to_have_count(0)
        for width in (360, 1020):
            assert_fits(page, width)
    page.get_by_role("link", name="Bandits").click()
    page.get_by_label("Filter by name").fill("WWW")
    expect(section(page, "Bandits")).to_contain_text(name)
    assert_fits(page, 360)


def test_it_refreshes_itself_and_keeps_the_readers_place(page, service, name):
    arms = [f"arm-{number}" for number in range(12)]
    service.decide_many(name, 300, arms=arms)
    service.sync(name)
    page.clock.install()
    open_bandit(page, service, name)
    page.get_by_label("Decision id or subject").fill("half typ")
    page.get_by_role("button", name="Show 2 more arms").click()

    service.decide(name, arms=["newcomer"])
    service.sync(name)
    page.clock.fast_forward(10_000)
    expect(section(page, "Arms")).to_contain_text("newcomer")
    expect(page.get_by_role("button", name="Show fewer")).to_be_focused()
    expect(page.get_by_label("Decision id or subject")).to_have_value("half typ")


def test_an_unused_bandit_an_outage_and_a_deletion(page, service, name):
    service.put(name)
    open_bandit(page, service, name)
    expect(section(page, "Findings")).to_have_text("It has made no decision yet.")
    expect(section(page, "Who wins for whom")).to_contain_text("It cannot tell yet")

    page.context.set_offline(True)
    come_back(page)
    expect(page.get_by_role("alert")).to_contain_text("The service does not answer")
    expect(section(page, "Counts")).to_be_visible()

    page.context.set_offline(False)
    service.call("DELETE", f"/bandits/{name}")
    come_back(page)
    expect(page.get_by_role("alert")).to_contain_text(name)
    expect(section(page, "Counts")).to_be_hidden()


def test_numbers_suit_any_unit(page, service):
    page.goto(service.url)
    columns = {
        (0.05234, 0.1): ["0.052", "0.100"],
        (-12.345, 0): ["−12.3", "0.0"],
        (1.234e-9, -5e-10): ["1.23e−9", "−5e−10"],
        (4.567e12, 1e9): ["4.57T", "1B"],
        (1000.12, 1000.47): ["1,000.12", "1,000.47"],
        (None, -0.0): ["–", "0"],
    }
    in_format = "async (values) => { const f = await import('./console/format.js'); return %s }"
    for values, expected in columns.items():
        assert page.evaluate(in_format % "values.map(f.amountsLike(values))", values) == expected
    shares = page.evaluate(in_format % "values.map(f.percent)", [0, 1e-5, 0.052, 0.9996, 1])
    assert shares == ["0%", "<0.1%", "5.2%", ">99%", "100%"]
