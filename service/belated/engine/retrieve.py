"""Finds the candidates: the arms that are to be scored."""

from typing import NamedTuple

import orjson

from belated.domain.arms import offered
from belated.engine.validate import ValidRequest
from belated.features.reading import FeatureReader
from belated.features.table import FeatureTable
from belated.features.values import Features


class Candidates(NamedTuple):
    """What one decision chooses among, and in what context."""

    context: Features
    arms: list[str]  # sorted, so that the order in which they were sent changes nothing
    features: FeatureTable  # with a row for each arm


def retrieve(valid: ValidRequest) -> Candidates:
    return Candidates(valid.context, sorted(valid.arms), valid.arm_features)


def retrieve_logged(context: str, arms: str) -> Candidates:
    """Those of a past decision, from the JSON that the log stores."""
    reader, found = FeatureReader(), offered(arms)
    return Candidates(reader.read(orjson.loads(context)), list(found), reader.read_arms(found))
