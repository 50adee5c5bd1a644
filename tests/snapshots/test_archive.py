from dataclasses import dataclass

import numpy as np
import pytest
import safetensors.numpy

from belated.domain.arrays import Array
from belated.snapshots import archive
from belated.snapshots.archive import UnreadableArchive, pack, unpack


@dataclass
class Sample:
    matrix: Array
    names: dict[str, float]


SAMPLE = Sample(np.arange(6.0).reshape(2, 3).T, {"é\0": 0.1 + 0.2})


def test_a_transposed_array_and_exact_floats_survive():
    restored = unpack(Sample, pack(SAMPLE))
    assert restored.matrix.tolist() == [[0, 3], [1, 4], [2, 5]]
    assert restored.names == SAMPLE.names


def test_it_is_a_plain_safetensors_file():
    assert safetensors.numpy.load(pack(SAMPLE))["format"] == archive.FORMAT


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


def test_another_format_is_refused(monkeypatch):
    data = pack(SAMPLE)
    monkeypatch.setattr(archive, "FORMAT", archive.FORMAT + 1)
    with pytest.raises(UnreadableArchive, match="format"):
        unpack(Sample, data)


def test_a_model_that_is_not_finite_is_never_packed():
    with pytest.raises(FloatingPointError):
        pack(Sample(np.array([np.nan]), {}))
