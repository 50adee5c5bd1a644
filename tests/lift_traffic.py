"""A bandit that clearly beats its control group."""

import numpy as np

RATES = {"plain": 0.1, "sale": 0.7}


def send(service, name, subjects=1000, incumbent="plain"):
    """Each subject comes twice, and buys by the rate of what is shown. One more is still open."""
    control = {"share": 0.3, "arm": incumbent}
    service.put(name, control=control, replay=True, reward_window_seconds=3600, seed=1)
    random, start = np.random.default_rng(0), 1_790_000_000
    for now in (start, start + 60):
        visit = {"bandit": name, "arms": list(RATES), "timestamp": now}
        requests = [visit | {"subject": f"{name}-{i}"} for i in range(subjects)]
        answers = service.call("POST", "/decide/batch", {"requests": requests})["results"]
        bought = [
            {"subject": request["subject"], "reward": 1, "reward_id": f"{now}-{i}"}
            | {"timestamp": now + 1}
            for i, (request, answer) in enumerate(zip(requests, answers, strict=True))
            if random.random() < RATES[answer["arm"]]
        ]
        service.call("POST", "/reward/batch", {"bandit": name, "rewards": bought})
    service.decide(name, arms=list(RATES), subject=f"{name}-0", timestamp=start + 7200)
