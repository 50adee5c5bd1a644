"""Structured logs on standard error: JSON lines, or text for a terminal."""

import logging
import sys
import traceback
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from belated.config import Config


def set_up(config: Config, role: str) -> None:
    as_json = config.log_format == "json" or (
        config.log_format == "auto" and not sys.stderr.isatty()
    )
    steps: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso", key="time"),
        structlog.processors.CallsiteParameterAdder(
            [structlog.processors.CallsiteParameter.PROCESS]
        ),
        lambda _, __, event: {**event, "role": role},
        _describe_error,
    ]
    structlog.configure(
        [*steps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    renderer: Processor = (
        structlog.processors.JSONRenderer()
        if as_json
        else structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), timestamp_key="time")
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=steps))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("belated").setLevel(logging.WARNING if config.quiet else logging.INFO)


def _describe_error(_: Any, __: str, event: EventDict) -> EventDict:
    """An exception's type and stack, but not its message, which can quote a feature."""
    info = event.pop("exc_info", None)
    error = sys.exception() if info is True else info[1] if isinstance(info, tuple) else info
    if isinstance(error, BaseException):
        frames = traceback.extract_tb(error.__traceback__)
        event["error"] = type(error).__name__
        event["stack"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
    return event
