"""What a catalog learns from events and from rewards, in shops whose truth is known."""

from collections import Counter
from itertools import chain

import numpy as np
import pytest

from tests.recommending.shops import DAY, START, LibraryShop, number, stock, tastes

pytestmark = pytest.mark.usefixtures("steady_clock")


def groups(shown):
    return [number(item) // 20 for item in shown]


def test_history_counts_at_once_and_follows_a_merge(open_shop):
    shop = open_shop(stock(400))
    shop.send_events(tastes(end=shop.now()))
    shop.sync()
    assert groups(shop.best(5, subject="u3")) == [3] * 5
    assert not set(shop.best(5, subject="u3")) & {
        x["item"] for x in tastes() if x["subject"] == "u3"
    }

    anonymous, account = shop.subject("anonymous"), shop.subject("account")
    shop.took(anonymous, "i141", "i142", "i143", kind="view")
    assert groups(shop.best(5, subject=anonymous)) == [7] * 5
    slots = shop.decide(subject=anonymous, slots=5)["slots"]
    assert any("taken together" in slot["sources"] for slot in slots)
    shop.merge_subject(account, source=anonymous)
    assert groups(shop.best(5, subject=account)) == [7] * 5
    slots = shop.decide(subject=anonymous, slots=10)["slots"]
    assert not any("taken together" in slot["sources"] for slot in slots)


def test_a_product_page_and_a_cart_go_by_their_items(open_shop):
    shop = open_shop(stock(400))
    shop.send_events(tastes())
    shop.sync()
    page = shop.best(19, like=["i45", "not-there"])
    assert "i45" not in page
    assert groups(page[:8]) == [2] * 8
    assert set(groups(shop.best(12, like=["i45", "i85"]))) == {2, 4}
    assert groups(shop.best(2, arms=[f"i{n}" for n in range(0, 400, 4)], subject="u6")) == [
        6,
        6,
    ]


def test_what_is_liked_outweighs_a_history_that_says_otherwise():
    """Nobody has come back, so a history and a page's item have always agreed."""
    shop = LibraryShop(stock(60))
    now = shop.now()
    for subject in range(200):
        for step, item in enumerate(subject % 10 * 6 + (subject // 10 + n) % 6 for n in range(3)):
            shop.took(subject, f"i{item}", occurred_at=now - 3600 * (subject + 1) + 60 * step)
    shop.sync()
    shop.took("visitor", "i0")
    assert [number(item) // 6 for item in shop.best(3, subject="visitor")] == [0] * 3
    assert [number(item) // 6 for item in shop.best(4, subject="visitor", like=["i30"])] == [5] * 4


def test_an_item_with_no_events_is_found_by_its_text():
    colours, things = (
        ["red", "blue", "green", "black", "white"],
        ["enamel mug", "wool scarf", "oak chair"],
    )
    titles = [f"{c} {t} no. {n}" for n in range(12) for c in colours for t in things]
    shop = LibraryShop([{"id": title, "features": {"title": title}} for title in titles])
    shop.sync()
    assert all("scarf" in title for title in shop.best(6, like=["red wool scarf no. 1"]))


def test_an_item_with_no_events_is_found_by_its_embedding():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(10, 32)).repeat(20, axis=0) + 0.3 * rng.normal(size=(200, 32))
    shop = LibraryShop([{"id": f"i{n}", "features": {"v": v}} for n, v in enumerate(vectors)])
    shop.sync()
    assert groups(shop.best(5, like=["i45"])) == [2] * 5


@pytest.mark.parametrize("repeats", [True, False])
def test_whether_repeats_pay_is_learned(repeats):
    events = tastes()
    if repeats:
        firsts = (events[place - place % 9 + place % 3] for place in range(len(events)))
        events = [
            each | {"item": first["item"]} for each, first in zip(events, firsts, strict=True)
        ]
    shop = LibraryShop(stock(400))
    shop.send_events(events)
    shop.sync()
    shop.took("new", "i1", "i2", "i3", occurred_at=shop.now() - 10 * DAY)
    assert len({"i1", "i2", "i3"} & set(shop.best(5, subject="new"))) == (3 if repeats else 0)


@pytest.mark.parametrize(
    ("kind", "goals", "least"), [("kauf", None, 3), ("kauf", {"kauf": 1}, 5), ("Order", None, 5)]
)
def test_views_do_not_drown_out_orders(kind, goals, least):
    """With no goal, all views together weigh as much as all orders."""
    shop = LibraryShop(stock(400), event_rewards=goals)
    rng, now = np.random.default_rng(0), shop.now()
    views = [
        {"subject": f"u{s}", "item": f"i{item}", "kind": "view", "occurred_at": now - DAY * age}
        for s in range(150)
        for age in rng.uniform(0, 60, 4)
        for item in rng.integers(200, 400, 25)
    ]
    shop.send_events(tastes(end=now, kind=kind) + views)
    shop.sync()
    shop.took("new", "i41", "i42", kind=kind, occurred_at=now - 2 * DAY)
    shop.took(
        "new", *[f"i{n}" for n in rng.integers(200, 400, 600)], kind="view", occurred_at=now - DAY
    )
    assert groups(shop.best(5, subject="new")).count(2) >= least


def test_trends_are_as_of_the_decision(open_shop):
    shop = open_shop(stock(100), replay=True, control={"share": 1})
    for item, count, day in (("i1", 90, 0), ("i2", 30, 200), ("i3", 60, 400)):
        shop.send_events(
            [{"subject": n, "item": item, "occurred_at": START + day * DAY} for n in range(count)]
        )
    assert shop.decide(timestamp=START + DAY)["probability"] < 1  # The index waits for a sync.
    shop.sync()
    leaders = [shop.decide(timestamp=START + day * DAY)["arm"] for day in (1, 199, 201, 401)]
    assert leaders == ["i1", "i1", "i2", "i3"]


def test_a_replay_leaves_events_that_are_ahead_of_it_out_of_its_index(open_shop):
    shop = open_shop(stock(60), replay=True)
    for other, fields in (("i2", {"occurred_at": START - DAY}), ("i3", {})):
        pairs = [(f"{other}-{n}", item) for n in range(20) for item in ("i1", other)]
        shop.send_events([{"subject": s, "item": item} | fields for s, item in pairs])
    for _ in range(2):
        shop.sync()
        slots = shop.decide(like=["i1"], slots=5, timestamp=START)["slots"]
    assert [slot["arm"] for slot in slots if "taken together" in slot["sources"]] == ["i2"]


def test_later_events_are_no_history(open_shop):
    shop = open_shop(stock(2), replay=True, exclude_taken=True)
    shop.took("u", "i0", occurred_at=START + 10)
    assert len(shop.ids(subject="u", slots=2, timestamp=START + 9)) == 2
    assert shop.ids(subject="u", slots=2, timestamp=START + 10) == ["i1"]


def test_an_event_that_is_dated_far_ahead_upsets_nothing(open_shop):
    shop = open_shop(stock(400))
    shop.send_events([*tastes(), {"subject": "x", "item": "i399", "occurred_at": 4_000_000_000}])
    shop.sync()
    assert groups(shop.best(5, subject="u3")) == [3] * 5


def test_an_event_counts_once_its_item_exists(open_shop):
    shop = open_shop(stock(50), control={"share": 1})
    shop.send_events([{"subject": n, "item": "late"} for n in range(5)])
    shop.sync()
    shop.put_items([{"id": "late"}])
    shop.sync()
    assert shop.decide()["arm"] == "late"


def test_the_control_group_gets_its_incumbents_and_then_what_is_popular():
    shop = LibraryShop(stock(100), control={"share": 1, "arm": ["i70", "i1", "gone"]})
    shop.send_events([{"subject": s, "item": f"i{n}"} for n in range(12) for s in range(12 - n)])
    shop.sync()
    answer = shop.decide(subject="0", slots=5, max_per={"brand": 1}, exclude=["i2"])
    assert [slot["arm"] for slot in answer["slots"]] == ["i70", "i1", "i3", "i4", "i7"]
    assert {slot["probability"] for slot in answer["slots"]} == {1}


@pytest.mark.parametrize(("kind", "goals"), [("Return", None), ("meh", {"meh": -1})])
def test_a_rejection_is_no_sign_of_interest(kind, goals):
    shop = LibraryShop(stock(60), event_rewards=goals)
    for subject in range(60):
        shop.took(subject, f"i{subject % 3}", kind="click")
        shop.took(subject, *["i58", "i59"][: 2 * (subject < 25)], kind=kind)
    shop.sync()
    assert set(shop.best(3)) == {"i0", "i1", "i2"}
    assert "i59" not in shop.best(3, like=["i58"])


@pytest.mark.parametrize("size", [60, 20_100])
def test_one_subject_cannot_make_an_item_popular(size):
    """A large catalog is not refitted at each sync."""
    shop = LibraryShop([{"id": f"i{n}"} for n in range(size)], control={"share": 1})
    now = shop.now()
    shop.send_events([{"subject": n, "item": "i1", "occurred_at": now - DAY} for n in range(6)])
    for hours in range(10, 0, -1):
        shop.sync()
        shop.took("monitor", "i2", occurred_at=now - 3600 * hours)
    assert shop.decide()["arm"] == "i1"


def test_a_bot_makes_nothing_trend_and_nothing_alike():
    shop = LibraryShop(stock(400))
    now = shop.now()
    bot = [
        {"subject": "bot", "item": f"i{390 + n % 10}" if n % 50 else "i45", "kind": "purchase"}
        | {"occurred_at": now - 20 * n}
        for n in range(20_000)
    ]
    shop.send_events(tastes(end=now) + bot)
    shop.sync()
    assert 19 not in groups(shop.best(10))
    assert groups(shop.best(5, like=["i45"])) == [2] * 5


@pytest.mark.parametrize(("policy", "least"), [("auto", 33), ("lin-ucb", 16), ("neural-ts", 16)])
def test_rewards_correct_what_events_say(policy, least):
    """All of a group's items are taken, but showing one pays only if it is of a certain brand."""
    shop = LibraryShop(stock(400), policy=policy, replay=True, reward_window_seconds=5)
    shop.send_events(tastes())
    paid = []
    for visit in range(120):
        if visit % 10 == 0:
            shop.sync()
        now = START + visit
        answer = shop.decide(subject=f"u{visit}", slots=2, timestamp=now)
        paid.append([slot["arm"] for slot in answer["slots"] if number(slot["arm"]) % 5 == 0])
        for item in paid[-1]:
            shop.reward(answer["decision_id"], 1, arm=item, timestamp=now)
    assert sum(map(len, paid[:10])) < 10
    assert sum(map(len, paid[-20:])) >= least  # of 40, where chance gives 8


def test_rewards_alone_find_the_best_items_of_a_catalog_with_no_events():
    shop, best = LibraryShop(stock(200, brands=1), replay=True), {"i17", "i101", "i150"}
    for visit in range(200):
        answer = shop.decide(slots=3, timestamp=START + visit)
        shown = {slot["arm"] for slot in answer["slots"]}
        for item in sorted(shown & best):
            shop.reward(answer["decision_id"], 1, arm=item, timestamp=START + visit)
        if visit % 5 == 0:
            shop.sync()
    assert len(shown & best) >= 2


def test_an_item_that_has_done_badly_is_found_for_a_new_kind_of_visitor():
    shop = LibraryShop(stock(3), replay=True, event_rewards={"purchase": 1})
    chances = {"north": (0.7, 0.2, 0.1), "south": (0.2, 0.7, 0.1), "west": (0.6, 0.6, 1)}
    rng = np.random.default_rng(1)
    for visit, region in enumerate(["north", "south"] * 200 + ["west"] * 600):
        if visit % 50 == 0:
            shop.sync()
        answer = shop.decide(context={"region": region}, subject=visit, timestamp=START + visit)
        if rng.random() < chances[region][number(answer["arm"])]:
            shop.took(visit, answer["arm"], kind="purchase", occurred_at=START + visit)
    assert answer["ranking"][0]["arm"] == "i2"
    assert answer["ranking"][0]["probability"] > 0.9


def test_a_new_item_gets_a_trial_and_only_a_good_one_stays():
    shop = LibraryShop(stock(400), replay=True, event_rewards={"purchase": 1})
    shop.send_events(tastes())
    shop.put_items([{"id": "good"}, {"id": "poor"}])
    rng, pages = np.random.default_rng(0), []
    for visit in range(400):
        if visit % 40 == 0:
            shop.sync()
        now, subject = START + 60 * visit, f"u{visit % 150}"
        pages.append(shop.ids(subject=subject, slots=10, timestamp=now))
        for item in pages[-1]:
            if rng.random() < {"good": 0.6, "poor": 0}.get(item, 0.1):
                shop.took(subject, item, kind="purchase", occurred_at=now + 1)
    early, late = (Counter(chain(*some)) for some in (pages[:300], pages[300:]))
    assert 5 <= early["poor"] <= 60
    assert late["good"] > 20 > 4 * late["poor"]


def test_a_bandit_that_gets_no_rewards_goes_on_by_its_events():
    shop = LibraryShop(stock(400), replay=True, reward_window_seconds=5)
    shop.send_events(tastes())
    for visit in range(40):
        shop.decide(subject=f"u{visit}", slots=5, timestamp=START + visit)
        if visit % 10 == 0:
            shop.sync()
    assert shop.sync() > 0
    assert groups(shop.best(5, subject="u3", timestamp=START + 50)) == [3] * 5


def test_an_event_rewards_what_the_subject_was_shown_before_it_logged_in(open_shop, name):
    shop = open_shop(stock(3), event_rewards={"purchase": {"reward": "value"}})
    anonymous, account = shop.subject("anonymous"), shop.subject("account")
    answer = shop.decide(subject=anonymous, decision_id=name)
    shop.merge_subject(account, source=anonymous)
    assert shop.decide(subject=anonymous, decision_id=name) == answer
    shop.took(account, answer["arm"], kind="purchase", value=7.5, event_id="order")
    assert shop.reward(answer["decision_id"], 7.5, reward_id="order") == "duplicate"
