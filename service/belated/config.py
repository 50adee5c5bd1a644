"""How one deployment is set up. Each field is also a `BELATED_*` environment variable."""

from pathlib import Path
from typing import Any

from pydantic import PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from belated.domain.errors import InvalidInput
from belated.domain.limits import Limits


class Config(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="BELATED_")

    data_dir: Path
    auto_create: bool = True
    model_cache_bytes: PositiveInt = 256 * 2**20
    sync_timeout_seconds: PositiveFloat = 60
    checkpoint_seconds: PositiveFloat = 30


def read_config(**flags: Any) -> Config:
    try:
        return Config(**flags)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidInput(f"BELATED_{str(problem['loc'][0]).upper()}: {problem['msg']}") from None
