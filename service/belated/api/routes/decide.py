"""Choosing arms."""

import asyncio
import os
import time
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import SkipValidation
from typing_extensions import TypedDict

from belated import deciding
from belated.api import openapi
from belated.api.bodies import read_json, respond
from belated.api.directory import Served
from belated.api.problems import Problem, problem
from belated.api.runtime import Runtime, runtime_of
from belated.deciding import Examiner, Question
from belated.domain.decisions import Answer, Decision
from belated.domain.errors import BelatedError, Conflict, InvalidInput, NotFound
from belated.domain.limits import enforce
from belated.domain.requests import DecideRequest
from belated.domain.settings import Settings
from belated.domain.validation import Input, parse

router = APIRouter(tags=["Decide and reward"])

_EXAMPLE = {
    "bandit": "homepage",
    "decision_id": "visit-1",
    "context": {"device": "tablet", "basket": {"items": 2, "cents": 4590}, "likes": ["tea"]},
    "arms": ["newsletter", {"id": "voucher", "features": {"percent": 10}}],
}
_SMALLEST_EXAMPLE = {"arms": ["red", "green"]}


class DecideBatch(Input):
    requests: SkipValidation[list[DecideRequest]]  # item by item, so that each fails alone


class Failure(TypedDict):
    error: Problem


class Answers(TypedDict):
    results: list[Answer | Failure]


@router.post(
    "/decide",
    response_model=Answer,
    openapi_extra=openapi.body(
        DecideRequest, {"With features": _EXAMPLE, "Smallest": _SMALLEST_EXAMPLE}
    ),
)
async def decide(request: Request) -> Response:
    """Chooses an arm. The decision is on disk before the answer is sent."""
    runtime = runtime_of(request)
    body = await read_json(request, runtime.config)
    bandit, question = await _examine(runtime, Examiner(runtime.config), body)
    decision = await _choose(runtime, bandit, question)
    return respond(_answer(decision, await runtime.decisions.submit((bandit.id, decision))))


@router.post(
    "/decide/batch",
    response_model=Answers,
    openapi_extra=openapi.body(DecideBatch, {"Two": {"requests": [_EXAMPLE, _SMALLEST_EXAMPLE]}}),
)
async def decide_batch(request: Request) -> Response:
    """Answers each request in order, with an error in the place of any that fails."""
    runtime = runtime_of(request)
    items = parse(DecideBatch, await read_json(request, runtime.config)).requests
    if not isinstance(items, list):
        raise InvalidInput("requests: must be a list")
    enforce(runtime.config.max_batch_items, len(items), "requests", "items in a batch")

    results: dict[int, Answer | Failure] = {}
    examined, examiner = {}, Examiner(runtime.config)
    for index, item in enumerate(items):
        try:
            examined[index] = await _examine(runtime, examiner, item)
        except (InvalidInput, NotFound) as error:
            results[index] = _failure(error)

    proposed = {}
    for index, (bandit, question) in examined.items():
        proposed[index] = bandit.id, await _choose(runtime, bandit, question)
        await asyncio.sleep(0)  # lets small requests through

    holders = await asyncio.gather(*map(runtime.decisions.submit, proposed.values()))
    for (index, (_, decision)), holder in zip(proposed.items(), holders, strict=True):
        try:
            results[index] = _answer(decision, holder)
        except (Conflict, NotFound) as error:
            results[index] = _failure(error)
    return respond({"results": [results[index] for index in range(len(items))]})


async def _examine(runtime: Runtime, examiner: Examiner, body: Any) -> tuple[Served, Question]:
    request = parse(DecideRequest, body)
    bandit = runtime.directory.find(request.bandit)
    if bandit is None:
        # An invalid request must not leave a bandit behind.
        Examiner(runtime.config).examine(request, Settings(), time.time())
        bandit = await runtime.directory.create_on_first_use(request.bandit)
    return bandit, examiner.examine(request, bandit.settings, time.time())


async def _choose(runtime: Runtime, bandit: Served, question: Question) -> Decision:
    snapshot = await runtime.models.get(bandit.id, latest=bandit.settings.replay)
    return deciding.decide(question, snapshot, bandit.repeats, _new_id())


def _new_id() -> str:
    """Ordered by time, so that the index of ids grows at its end."""
    return f"{time.time_ns() // 1_000_000:012x}{os.urandom(10).hex()}"


def _answer(decision: Decision, holder: Decision | NotFound) -> Answer:
    if isinstance(holder, NotFound):
        raise holder
    return holder.answer_to(decision)


def _failure(error: BelatedError) -> Failure:
    return {"error": problem(error.status, str(error))}
