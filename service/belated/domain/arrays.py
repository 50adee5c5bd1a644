"""A NumPy array as a dataclass's field. When archived, it is set aside and named in the JSON."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema


def _set_aside(array: NDArray[Any], info: Any) -> str:
    name = str(len(info.context))
    info.context[name] = np.ascontiguousarray(array)  # safetensors scrambles any other layout
    return name


def _array_schema(*_: Any) -> core_schema.CoreSchema:
    return core_schema.with_info_plain_validator_function(
        lambda name, info: info.context[name],
        serialization=core_schema.plain_serializer_function_ser_schema(_set_aside, info_arg=True),
    )


Array: TypeAlias = Annotated[NDArray[Any], GetPydanticSchema(_array_schema)]
