"""Which features the served model leans on, found by shuffling each among recent decisions."""

import time
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import orjson
from typing_extensions import TypedDict

from belated.analysis.segments import Segments, segments_of
from belated.domain.arms import offered
from belated.domain.arrays import Array
from belated.domain.events import Decided
from belated.engine.retrieve import Candidates
from belated.engine.score import score_one
from belated.features.reading import FeatureReader
from belated.features.table import FeatureTable
from belated.features.values import SLOT, Features
from belated.features.vocabulary import Vocabulary
from belated.models.snapshot import Scorer

DECISIONS_EXAMINED = 400

_SHUFFLED = 100
_SECONDS_FOR_A_PASS = 1
_MOST_FEATURES, _MOST_SHOWN, _MOST_SEGMENTS = 64, 24, 3
_WORTH_A_SEGMENT = 0.05  # of choices changed

T = TypeVar("T")
Side = Literal["context", "arm"]


class _Case(NamedTuple):
    """A recent decision, with each arm's features apart so that they can be shuffled."""

    context: Features
    arms: list[str]
    features: list[Features]


class Importance(TypedDict):
    name: str
    of: Side
    effect: float
    changes_choice: float


class FeatureReport(TypedDict):
    decisions: int
    features: list[Importance]
    segments: list[Segments]


def report(scorer: Scorer | None, decisions: Iterable[Decided]) -> FeatureReport:
    """It takes about two seconds at most, and examines fewer decisions if it must."""
    cases = [_read(each) for each in decisions] if scorer else []
    estimates = [_estimates(scorer, case) for case in _for_a_while(cases)]
    if not (scorer and estimates):
        return {"decisions": 0, "features": [], "segments": []}
    cases = cases[: len(estimates)]
    found = _importances(scorer, cases, estimates)
    found.sort(key=lambda each: (-each["changes_choice"], -each["effect"]))
    contexts = [case.context for case in cases]
    winners = [case.arms[each.argmax().item()] for case, each in zip(cases, estimates, strict=True)]
    telling = [f for f in found if f["of"] == "context" and f["changes_choice"] >= _WORTH_A_SEGMENT]
    segments = (segments_of(each["name"], contexts, winners) for each in telling)
    return {
        "decisions": len(cases),
        "features": found[:_MOST_SHOWN],
        "segments": list(filter(_has_several_winners, segments))[:_MOST_SEGMENTS],
    }


def _read(decision: Decided) -> _Case:
    read, arms = FeatureReader().read, offered(decision.arms)
    return _Case(read(orjson.loads(decision.context)), list(arms), list(map(read, arms.values())))


def _estimates(scorer: Scorer | None, case: _Case) -> Array:
    candidates = Candidates(case.context, case.arms, FeatureTable.of(case.features))
    return score_one(scorer, candidates).estimates()[0]


def _has_several_winners(segments: Segments) -> bool:
    return len({group["arm"] for group in segments["groups"]}) > 1


def _importances(scorer: Scorer, cases: list[_Case], estimates: list[Array]) -> list[Importance]:
    sides: dict[Side, Vocabulary] = {"context": scorer.encoder.context, "arm": scorer.encoder.arm}
    keys = [(side, path) for side, known in sides.items() for path in _paths(known)]
    rng, changes = np.random.default_rng(0), []
    for case, before in _for_a_while(zip(cases[:_SHUFFLED], estimates, strict=False)):
        donors = rng.integers(len(cases), size=len(keys))
        pairs = zip(keys, donors, strict=True)
        after = [_estimates(scorer, _shuffled(case, *key, cases[i], rng)) for key, i in pairs]
        changes.append([(np.abs(a - before).mean(), a.argmax() != before.argmax()) for a in after])
    return [
        {"name": path, "of": side, "effect": effect, "changes_choice": changed}
        for (side, path), (effect, changed) in zip(
            keys, np.mean(changes, axis=0).tolist(), strict=True
        )
    ]


def _shuffled(case: _Case, side: Side, path: str, donor: _Case, rng: np.random.Generator) -> _Case:
    if side == "context":
        return case._replace(context=case.context.with_value_of(path, donor.context))
    pairs = zip(case.features, rng.integers(len(donor.arms), size=len(case.arms)), strict=True)
    return case._replace(features=[own.with_value_of(path, donor.features[i]) for own, i in pairs])


def _paths(vocabulary: Vocabulary) -> list[str]:
    paths = [*vocabulary.vectors, *(path for path, _ in vocabulary.categories), *vocabulary.numbers]
    return [path for path in dict.fromkeys(paths) if path != SLOT][:_MOST_FEATURES]


def _for_a_while(items: Iterable[T]) -> Iterator[T]:
    deadline = time.monotonic() + _SECONDS_FOR_A_PASS
    return takewhile(lambda _: time.monotonic() < deadline, items)
