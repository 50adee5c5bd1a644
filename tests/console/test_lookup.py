"""What happened to this customer?"""

from playwright.sync_api import expect

from tests.console.reading import assert_fits, look_up, open_bandit, rows, section


def test_from_recent_decisions_to_a_customers_slate_and_its_refunds(page, service, name):
    service.put(name, policy="uniform", replay=True, arms=["a", "b", "c", "d"])
    asked = {"arms": None, "slots": 2, "timestamp": 0}
    slate = service.decide(name, decision_id=f"{name}-first", subject=name, **asked)
    service.decide_many(name, 11, **asked)
    first, second = (slot["arm"] for slot in slate["slots"])
    reports = [(first, "o-1", 30), (second, "o-2", 12.5), (first, "o-1", 0), (second, "o-2", 10)]
    for minute, (arm, order, value) in enumerate(reports, 1):
        service.reward(slate["decision_id"], value, arm=arm, reward_id=order, timestamp=60 * minute)

    open_bandit(page, service, name)
    recent = section(page, "Recent decisions")
    assert len(rows(recent)) == 10
    recent.get_by_role("button", name="Older").click()
    expect(recent.locator("tbody tr")).to_have_count(2)
    assert rows(recent)[-1][2:] == [name, f"{first}, {second}", "10"]
    recent.get_by_role("link", name=name, exact=True).click()
    section(page, "Decisions").get_by_role("link", name=slate["decision_id"]).click()

    assert rows(section(page, "Slots")) == [["1", first, "25%", "0"], ["2", second, "33%", "10"]]
    assert rows(section(page, "Rewards")) == [
        ["o-1", first, "1 min", "30"],
        ["o-2", second, "2 min", "12.5"],
        ["o-1 refunded", first, "3 min", "0"],
        ["o-2 partly refunded", second, "4 min", "10"],
    ]
    expect(section(page, "Rewards").locator("s")).to_have_text(["30", "12.5"])
    assert_fits(page, 320)


def test_a_search_forgives_spaces_and_rounds_no_integer(page, service, name):
    large = 2**53 + 1
    service.decide(name, decision_id=name, subject=f"s-{name}", context={"n": [large, -large]})
    service.decide(f"{name}-2", decision_id=f"spaced-{name} ", subject=f"s-{name}")
    page.goto(service.url)

    look_up(page, f" {name} ")
    expect(section(page, "Request")).to_contain_text(f"[ {large}, -{large} ]")
    for text in (f"spaced-{name} ", f"spaced-{name}"):
        expect(look_up(page, text)).to_contain_text(f"{name}-2")
    look_up(page, f"s-{name} ")
    assert [row[2] for row in rows(section(page, "Decisions"))] == [f"{name}-2", name]
    for text in ("100%", ".."):
        expect(look_up(page, text).get_by_text("No decision has that id or")).to_be_visible()
