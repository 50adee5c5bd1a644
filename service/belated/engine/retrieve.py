"""Finds the candidates: the arms that are to be scored."""

from typing import NamedTuple

import orjson

from belated.domain.arms import offered
from belated.engine.validate import ValidRequest
from belated.features.reading import FeatureReader
from belated.features.values import Features


class Candidates(NamedTuple):
    """What one decision chooses among, and in what context."""

    context: Features
    arms: list[str]  # sorted, so that the order in which they were sent changes nothing
    features: list[Features]  # of each arm


def retrieve(valid: ValidRequest) -> Candidates:
    arms = sorted(valid.arms)
    return Candidates(valid.context, arms, [valid.arms[arm] for arm in arms])


def retrieve_logged(context: str, arms: str) -> Candidates:
    """Those of a past decision, from the JSON that the log stores."""
    reader = FeatureReader()
    found = reader.read_arms(offered(arms))
    return Candidates(reader.read(orjson.loads(context)), list(found), list(found.values()))
