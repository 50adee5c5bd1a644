import pytest

from tests.helpers import estimates
from tests.service import InProcessService


def test_a_learner_with_room_for_one_bandit_still_learns_them_all(tmp_path):
    with InProcessService(tmp_path, learner_memory_bytes=1, checkpoint_seconds=3600) as service:
        for _ in range(2):
            for size, name in enumerate("xyz", 1):
                service.put(name, missing_reward=None, policy="lin-ucb", min_exploration=1)
                service.train(name, {"a": size, "b": 2 * size})
                service.sync(name)
        for size, name in enumerate("xyz", 1):
            assert estimates(service.decide(name)) == pytest.approx(
                {"a": size, "b": 2 * size}, abs=0.1
            )
            assert service.call("GET", f"/bandits/{name}/checkpoints")["checkpoints"]
