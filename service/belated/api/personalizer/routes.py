"""Rank, reward and activate. They reach the log only through the events of the caller's key."""

import uuid
from typing import Any

from fastapi import APIRouter, Request, Response

from belated.api.bodies import load, received, respond, service_of
from belated.api.personalizer import wire
from belated.api.personalizer.events import Events
from belated.domain.decisions import Answer
from belated.domain.limits import enforce
from belated.domain.requests import MOST_SLOTS
from belated.domain.validation import InputT, parse

single, multi_slot = APIRouter(), APIRouter(prefix="/multislot")


@single.post("/rank")
async def rank(request: Request) -> Response:
    async with received(request) as body:
        event = await _read(request, wire.Rank, body)
        enforce(service_of(request).config.max_arms, len(event.actions), "actions", "actions")
        event_id = event.event_id or uuid.uuid4().hex
        answer = await _events(request).rank(event_id, event, len(body))
    ranking = _ranking(event, answer)
    return respond({"ranking": ranking, "eventId": event_id, "rewardActionId": answer["arm"]}, 201)


@single.post("/events/{event_id:path}/reward")
async def reward(request: Request, event_id: str) -> Response:
    async with received(request) as body:
        report = await _read(request, wire.Reward, body)
        await _events(request).reward(event_id, report.value)
    return Response(status_code=204)


@single.post("/events/{event_id:path}/activate")
async def activate(request: Request, event_id: str) -> Response:
    await _events(request).activate(event_id)
    return Response(status_code=204)


@multi_slot.post("/rank")
async def rank_slots(request: Request) -> Response:
    limits = service_of(request).config
    async with received(request) as body:
        event = await _read(request, wire.MultiSlotRank, body)
        slots, actions = len(event.slots), len(event.actions)
        enforce(MOST_SLOTS, slots, "slots", "slots")
        enforce(limits.max_arms, actions, "actions", "actions")
        enforce(limits.max_arms_per_call, actions * slots, "actions", "actions over all slots")
        enforce(limits.max_body_bytes, len(body) * slots, "body", "bytes over all slots")
        event_id = event.event_id or uuid.uuid4().hex
        shown = await _events(request).rank_slots(event_id, event, len(body))
    filled = [
        {"id": slot.id, "rewardActionId": action}
        for slot, action in zip(event.slots, shown, strict=True)
    ]
    return respond({"slots": filled, "eventId": event_id}, 201)


@multi_slot.post("/events/{event_id:path}/reward")
async def reward_slots(request: Request, event_id: str) -> Response:
    async with received(request) as body:
        reports = (await _read(request, wire.MultiSlotReward, body)).reward
        enforce(service_of(request).config.max_batch_items, len(reports), "reward", "rewards")
        await _events(request).reward_slots(event_id, [(r.slot_id, r.value) for r in reports])
    return Response(status_code=204)


@multi_slot.post("/events/{event_id:path}/activate")
async def activate_slots(request: Request, event_id: str) -> Response:
    await _events(request).activate_slots(event_id)
    return Response(status_code=204)


def _events(request: Request) -> Events:
    return Events(service_of(request), request.state.subscribed_bandit)


async def _read(request: Request, model: type[InputT], body: bytearray) -> InputT:
    service = service_of(request)
    return await service.offloader.run(
        len(body), lambda: parse(model, load(body, service.config), service.config)
    )


def _ranking(event: wire.Rank, answer: Answer) -> list[dict[str, Any]]:
    """Excluded actions keep their places in the request, with no chance."""
    excluded = set(event.excluded_actions or ())
    ranking: list[dict[str, Any]] = [
        {"id": ranked["arm"], "probability": ranked["probability"]}
        for ranked in answer["ranking"]
        if ranked["arm"] not in excluded
    ]
    for place, action in enumerate(event.actions):
        if action.id in excluded:
            ranking.insert(place, {"id": action.id, "probability": 0.0})
    return ranking
