"""The usual answer to silence: wait a fixed time, and count what has not arrived as zero."""

from collections.abc import Sequence

from belated_sim.agents import Agent
from belated_sim.problems import Json


class FixedWindow:
    """`agent` hears of every decision once, `length` rounds after it. Later rewards are lost."""

    def __init__(self, agent: Agent, length: int) -> None:
        self._agent, self._length = agent, length
        self._open: dict[str | int, Json] = {}  # in the order they close
        self._now = 0

    def decide(self, request: Json) -> Json:
        answer, self._now = self._agent.decide(request), request["timestamp"]
        key = answer["decision_id"]
        self._open[key] = {"decision_id": key, "reward": 0, "timestamp": self._now + self._length}
        return answer

    def reward(self, reports: Sequence[Json]) -> None:
        for report in reports:
            joined = self._open.get(report["decision_id"])
            if joined and report["timestamp"] <= joined["timestamp"]:
                joined["reward"] = report["reward"]

    def sync(self) -> None:
        closed = []
        while self._open and next(iter(self._open.values()))["timestamp"] <= self._now:
            closed.append(self._open.pop(next(iter(self._open))))
        self._agent.reward(closed)
        self._agent.sync()
