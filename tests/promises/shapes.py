"""The shape of an archive: a line for each field, with its type. Class names are no part of it."""

from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from typing_extensions import is_typeddict


def shape(cls):
    return sorted(set(_lines(cls, "")))


def _lines(hint, path):
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        yield from _lines(arguments[0], path)
    elif origin in (Union, UnionType):
        for choice in arguments:
            yield from _lines(choice, path)
    elif origin in (list, dict, tuple):
        for index, argument in enumerate(arguments):
            yield from _lines(argument, f"{path}.{origin.__name__}{index}")
    elif origin is Literal:
        yield from (f"{path}: {value!r}" for value in arguments)
    elif hints := _fields(hint):
        tags = get_args(hints.get("kind") or hints.get("name"))
        for name, field in hints.items():
            yield from _lines(field, f"{path}{list(tags) or ''}.{name}")
    else:
        yield f"{path}: {getattr(hint, '__name__', hint)}".replace("NDArray", "ndarray")


def _fields(hint):
    if is_dataclass(hint):
        return {field.name: get_type_hints(hint)[field.name] for field in fields(hint)}
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        return {name: field.annotation for name, field in hint.model_fields.items()}
    return get_type_hints(hint) if is_typeddict(hint) else {}
