"""The baselines' feature engineering, fitted on a preview that belated does not get."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from belated_sim.problems import Json


class Columns:
    """A constant, categories one-hot, numbers standardised, and vectors within ±1."""

    def __init__(self, preview: Iterable[Json]) -> None:
        seen = defaultdict(list)
        for features in preview:
            for key, value in features.items():
                seen[_name(key, value)].append(value)
        self.width = 1
        self._places: dict[str, tuple[slice, float, float]] = {}
        for name, values in seen.items():
            size, centre, unit = 1, 0.0, 1.0
            if isinstance(values[0], list):
                size, unit = len(values[0]), np.abs(values).max()
            elif not isinstance(values[0], str | bool):
                centre, unit = float(np.mean(values)), float(np.std(values))
            self._places[name] = slice(self.width, self.width + size), centre, unit or 1
            self.width += size

    def encode(self, features: Json) -> NDArray[np.float64]:
        row = np.zeros(self.width)
        row[0] = 1
        for key, value in features.items():
            if known := self._places.get(_name(key, value)):
                place, centre, unit = known
                row[place] = 1 if isinstance(value, str) else (np.array(value) - centre) / unit
        return row


def _name(key: str, value: object) -> str:
    return f"{key}={value}" if isinstance(value, str) else key
