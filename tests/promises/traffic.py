"""The bandits of a release's data folder, and the calls that fill them."""

START = 1_767_225_600  # under replay, so that no window depends on today's date
WINDOW = 3600
PAYS = {"tea": 1, "coffee": 0}
REPLAYED = {"arms": list(PAYS), "replay": True, "reward_window_seconds": WINDOW, "seed": 1}
CONTEXT = {"hour": 9, "device": "tablet"}

POLICIES = {
    "auto": "auto",
    "neural": {"name": "neural-ts", "width": 8},
    "linear": "lin-ucb",
    "local": "eta-adaptive",
}
BANDITS = [*POLICIES, "shop", "live"]


def fill(service):
    for name, policy in POLICIES.items():
        service.put(name, policy=policy, min_exploration=0.5, **REPLAYED)
        _visit(service, name)
        service.decide(name, arms=["tea"], decision_id=f"{name}-pending", timestamp=START + 7000)
        assert service.reward(f"{name}-0", 5, reward_id="slow", timestamp=START + 7001) == "late"
    _shop(service)
    _live(service)


def _visit(service, name):
    for visit in range(24):
        context = {"hour": visit, "device": ["tablet", "phone"][visit % 2]}
        at, decision_id = START + 60 * visit, f"{name}-{visit}"
        answer = service.decide(
            name, arms=None, context=context, decision_id=decision_id, timestamp=at
        )
        if reward := PAYS[answer["arm"]]:
            service.reward(decision_id, reward, timestamp=at + 30)


def _shop(service):
    """Subjects, slates, a control group, a refund, a deferred decision and a mark."""
    arms = [{"id": name, "features": {"price": len(name)}} for name in ("tea", "coffee", "cocoa")]
    control = {"share": 0.4, "arm": ["coffee", "cocoa"]}
    settings = REPLAYED | {"arms": arms, "sticky_seconds": 600, "control": control}
    service.put("shop", policy="lin-ts", **settings)
    for visit in range(8):
        subject, at = f"shopper-{visit}", START + visit
        answer = service.decide(
            "shop", arms=None, subject=subject, slots=2, decision_id=f"shop-{visit}", timestamp=at
        )
        order = {"subject": subject, "bandit": "shop", "arm": answer["arm"], "reward_id": "order"}
        service.reward(None, 10 + visit, timestamp=at + 10, **order)
    service.reward(None, 0, timestamp=START + 30, **order)
    service.decide("shop", arms=None, defer=True, decision_id="shop-deferred", timestamp=START + 40)
    service.call("POST", "/reward/batch", {"bandit": "shop", "complete_through": START + 50})


def _live(service):
    """On the real clock, with a window that never closes."""
    service.put("live", policy="lin-ts", missing_reward=None, reward_window_seconds=1e11, seed=1)
    service.train("live", PAYS, count=12, arms=list(PAYS), context=CONTEXT)
    service.decide("live", arms=["tea"], decision_id="live-pending")


def bare(*ids):
    """With no feature at all, an arm would get those of the settings, which 0.1.0 did not do."""
    return [{"id": arm, "features": {"price": None}} for arm in ids]


def estimates(service, name):
    """By a new decision, which a bandit under replay makes after all the others."""
    timestamp = None if name == "live" else START + 7002
    answer = service.decide(name, arms=bare(*PAYS), context=CONTEXT, timestamp=timestamp)
    return {each["arm"]: each["estimate"] for each in answer["ranking"]}
