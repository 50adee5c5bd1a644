"""Looking a decision up."""

from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Path, Request, Response
from sqlalchemy import Connection

from belated.api.bodies import respond
from belated.api.runtime import runtime_of
from belated.domain.decisions import Answer, unknown_decision
from belated.domain.rewards import Ledger, Reward
from belated.store import decisions, rewards

router = APIRouter(tags=["Decide and reward"])


class DecisionRecord(Answer):
    bandit: str
    decided_at: float
    context: dict[str, Any]
    arms: list[str | dict[str, Any]]
    reward: float | None
    rewards: list[Reward]


@router.get("/decisions/{decision_id:path}", response_model=DecisionRecord)
async def get_decision(
    request: Request,
    decision_id: Annotated[str, Path(openapi_examples={"Example": {"value": "visit-1"}})],
) -> Response:
    """The request, the answer, every reward reported, and `reward`: the total so far, or null."""

    def look_up(connection: Connection) -> DecisionRecord:
        decision = decisions.find(connection, decision_id)
        if decision is None:
            raise unknown_decision(decision_id)
        reported = rewards.of_decision(connection, decision_id)
        return {
            **decision.answer(),
            "bandit": decision.bandit,
            "decided_at": decision.decided_at,
            "context": orjson.loads(decision.context),
            "arms": orjson.loads(decision.arms),
            "reward": Ledger(decision.decided_at, reported).total,
            "rewards": reported,
        }

    return respond(await runtime_of(request).database.reading(look_up))
