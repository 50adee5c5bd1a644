"""Dataclasses that hold NumPy arrays, to and from safetensors.

Each array becomes a tensor. The rest is one JSON document, stored as a tensor of bytes beside a
format number and a digest. Loading runs no code.
"""

import hashlib
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

# Raise this when a stored dataclass changes. Models in another format are rebuilt from the log.
FORMAT = 1

T = TypeVar("T")
Tensors = dict[str, NDArray[Any]]

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class UnreadableArchive(Exception):
    """The bytes are damaged, or in another format."""


def pack(value: object) -> bytes:
    """Refuses NaN and infinity: one of those in a model could win every decision."""
    tensors: Tensors = {}
    document = _adapter(type(value)).dump_json(value, context=tensors)
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise FloatingPointError(f"this {type(value).__name__} is not finite")
    tensors["document"] = np.frombuffer(document, np.uint8)
    tensors["format"] = np.array([FORMAT])
    tensors["sha256"] = np.frombuffer(_digest(tensors), np.uint8)
    return safetensors.numpy.save(tensors)


def unpack(kind: type[T], data: bytes) -> T:
    try:
        tensors = safetensors.numpy.load(data)
        if tensors.pop("sha256").tobytes() != _digest(tensors):
            raise UnreadableArchive("its digest does not match")
        if (found := tensors["format"].item()) != FORMAT:
            raise UnreadableArchive(f"it has format {found}, and this version reads {FORMAT}")
        return _adapter(kind).validate_json(tensors["document"].tobytes(), context=tensors)
    except (safetensors.SafetensorError, KeyError, ValidationError) as error:
        raise UnreadableArchive(f"it is not a whole {kind.__name__}") from error


def footprint(value: object) -> int:
    """The bytes in the arrays of a dataclass, those of its parts and its caches included."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if is_dataclass(value):
        return sum(map(footprint, getattr(value, "__dict__", {}).values()))
    if isinstance(value, list) and value and not isinstance(value[0], str | int | float):
        return sum(map(footprint, value))
    return 0


def _digest(tensors: Tensors) -> bytes:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor.reshape(-1).data)
    return digest.digest()
