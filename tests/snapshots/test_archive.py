from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pytest
import safetensors.numpy

from belated.domain.arrays import Array
from belated.snapshots import archive
from belated.snapshots.archive import NewerArchive, UnreadableArchive, pack, unpack


@dataclass
class Part:
    limit: float | None = None


@dataclass
class Sample:
    archive_kind: ClassVar[str] = "snapshot"

    matrix: Array
    names: dict[str, float]
    parts: list[Part] = field(default_factory=list)


SAMPLE = Sample(np.arange(6.0).reshape(2, 3).T, {"é\0": 0.1 + 0.2})


def test_a_transposed_array_and_exact_floats_survive():
    restored = unpack(Sample, pack(SAMPLE))
    assert restored.matrix.tolist() == [[0, 3], [1, 4], [2, 5]]
    assert restored.names == SAMPLE.names


def test_it_is_a_plain_safetensors_file():
    assert safetensors.numpy.load(pack(SAMPLE))["format"] == archive.VERSIONS["snapshot"]


def test_no_flipped_bit_changes_what_is_loaded():
    data, refused = pack(SAMPLE), 0
    for index in range(len(data)):
        damaged = bytearray(data)
        damaged[index] ^= 1
        try:
            restored = unpack(Sample, bytes(damaged))
        except UnreadableArchive:
            refused += 1
        else:
            assert (restored.matrix == SAMPLE.matrix).all()
            assert restored.names == SAMPLE.names
    assert refused > 0.9 * len(data)


@pytest.mark.parametrize("length", [0, 7, 100, -1])
def test_a_truncated_archive_is_refused(length):
    with pytest.raises(UnreadableArchive):
        unpack(Sample, pack(SAMPLE)[:length])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [(1, UnreadableArchive, "not upgraded"), (-1, NewerArchive, "newer belated")],
)
def test_another_version_is_refused(monkeypatch, change, error, message):
    data = pack(SAMPLE)
    monkeypatch.setitem(archive.VERSIONS, "snapshot", archive.VERSIONS["snapshot"] + change)
    with pytest.raises(error, match=message):
        unpack(Sample, data)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "parts is missing"),
        ({"parts": [{"limit": 1}, {}]}, "limit is missing"),
        ({"parts": [], "extra": 1}, "extra is unknown"),
        ({"parts": [{"limit": 1, "extra": 1}]}, "extra is unknown"),
    ],
)
def test_an_unknown_or_missing_field_is_an_error_even_with_a_default(fields, message):
    document = {"matrix": "0", "names": {}} | fields
    data = archive.write(archive.VERSIONS["snapshot"], document, {"0": np.zeros(1)})
    with pytest.raises(UnreadableArchive, match=message):
        unpack(Sample, data)


@pytest.mark.parametrize("number", [np.nan, np.inf, -np.inf, np.float64("nan")])
def test_a_model_that_is_not_finite_is_never_packed(number):
    for sample in (
        Sample(np.array([number]), {}),
        Sample(np.zeros(1), {"a": number}),
        Sample(np.zeros(1), {}, [Part(number)]),
    ):
        with pytest.raises(FloatingPointError):
            pack(sample)
