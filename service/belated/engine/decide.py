"""Decisions, from questions and a snapshot. The service and the library both come here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from belated.domain.decisions import Decision, Ranked, fingerprint
from belated.engine.validation import ValidRequest
from belated.exploration.draws import Repeats, pick, uniform
from belated.models.snapshot import Situation, Snapshot

_NUMBERS_AT_ONCE = 2**18  # in the rows of one matrix, so that it stays in the processor's cache


@dataclass(slots=True)
class _Draft:
    """A decision whose slots are being filled."""

    question: ValidRequest
    id: str
    key: bytes  # of its draws
    control: bool
    slots: int
    arms: list[str]  # those that are left
    rankings: list[list[Ranked]]  # one for each slot so far


def decide(
    questions: Sequence[ValidRequest],
    new_ids: Sequence[str],
    snapshot: Snapshot,
    repeats: Repeats | None,
) -> list[Decision]:
    """Draws arms from exactly the probabilities that are reported. Replay needs `repeats`."""
    drafts = [_draft(*pair, repeats) for pair in zip(questions, new_ids, strict=True)]
    unfilled = drafts
    while unfilled:
        for group in _groups(unfilled, snapshot):
            for draft, probabilities, estimates in zip(
                group, *_score(group, snapshot), strict=True
            ):
                _fill_a_slot(draft, probabilities, estimates)
        unfilled = [draft for draft in unfilled if len(draft.rankings) < draft.slots]
    return [_decision(draft, snapshot.version) for draft in drafts]


def _draft(question: ValidRequest, new_id: str, repeats: Repeats | None) -> _Draft:
    request, settings = question.request, question.settings
    decision_id, subject = request.decision_id or new_id, (request.subject or "").encode()
    key = decision_id.encode()
    if settings.replay and repeats:
        asked = fingerprint(question.context_json, question.arms_json, request.timestamp)
        key = repeats.distinguish(asked + subject, request.decision_id)
    # By the subject alone, so that it stays in its group.
    share = settings.control_share
    control = share > 0 and uniform(settings.seed, b"control " + (subject or key)) < share
    # Sorted, so that the order they were sent in changes nothing.
    arms = sorted(question.arm_features)
    return _Draft(question, decision_id, key, control, request.slots or 1, arms, rankings=[])


def _groups(drafts: list[_Draft], snapshot: Snapshot) -> Iterator[list[_Draft]]:
    """Those with as many arms are scored as one matrix, which costs little more than one alone."""
    alike = defaultdict(list)
    for draft in drafts:
        alike[len(draft.arms)].append(draft)
    for arms, same in alike.items():
        size = max(_NUMBERS_AT_ONCE // (arms * (snapshot.feature_count + 64)), 1)
        if same[0].question.settings.replay:
            # Rounding depends on a matrix's size, and no answer may depend on its company.
            size = 1
        yield from (same[start : start + size] for start in range(0, len(same), size))


def _score(
    group: list[_Draft], snapshot: Snapshot
) -> tuple[list[list[float]], list[list[float | None]]]:
    """For each draft, the chances and the estimates of its arms."""
    if not snapshot.scorer:
        shape = len(group), len(group[0].arms)
        return np.full(shape, 1 / shape[1]).tolist(), np.full(shape, None).tolist()
    situations = [
        Situation(
            draft.question.context.in_slot(len(draft.rankings)),
            draft.arms,
            [draft.question.arm_features[arm] for arm in draft.arms],
        )
        for draft in group
    ]
    probabilities, estimates = snapshot.scorer.score_all(situations)
    return probabilities.tolist(), estimates.tolist()


def _fill_a_slot(draft: _Draft, probabilities: list[float], estimates: list[float | None]) -> None:
    settings, slot = draft.question.settings, len(draft.rankings)
    if draft.control and settings.control:
        probabilities = _chances_of_control(draft.arms, settings.control.incumbents)
    elif share := settings.min_exploration:
        probabilities = [
            chance + share * (1 / len(probabilities) - chance) for chance in probabilities
        ]
    key = b"slot %d %b" % (slot, draft.key) if slot else draft.key
    chosen = pick(probabilities, uniform(settings.seed, key))

    ranking: list[Ranked] = [
        {"arm": arm, "probability": chance, "estimate": estimate}
        for arm, chance, estimate in zip(draft.arms, probabilities, estimates, strict=True)
    ]
    first = ranking.pop(chosen)
    if first["estimate"] is not None:
        ranking.sort(key=itemgetter("estimate"), reverse=True)
    draft.rankings.append([first, *ranking])
    del draft.arms[chosen]


def _chances_of_control(arms: list[str], incumbents: list[str]) -> list[float]:
    """The first incumbent that is on offer, and failing that a uniform draw."""
    first = next((arm for arm in incumbents if arm in arms), None)
    return [1 / len(arms) if first is None else float(arm == first) for arm in arms]


def _decision(draft: _Draft, model_version: int) -> Decision:
    question, request, ranking = draft.question, draft.question.request, draft.rankings[0]
    return Decision(
        id=draft.id,
        bandit=request.bandit,
        decided_at=question.time,
        context=question.context_json,
        arms=question.arms_json,
        default_arms=request.arms is None,
        top=request.top,
        timestamp=request.timestamp,
        arm=ranking[0]["arm"],
        probability=ranking[0]["probability"],
        model_version=model_version,
        ranking=ranking,
        subject=request.subject,
        slots=[each[0] for each in draft.rankings] if request.slots else None,
        control=draft.control,
        control_share=question.settings.control_share,
        deferred=request.defer,
    )
