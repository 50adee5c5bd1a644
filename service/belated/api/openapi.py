"""The OpenAPI document. Routes parse their own bodies, so it is told about them here."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import models_json_schema

from belated.api import problems

_SCHEMAS = "#/components/schemas/"

ERRORS: dict[int | str, dict[str, Any]] = {
    code: {
        "description": description,
        "content": {problems.MEDIA_TYPE: {"schema": {"$ref": f"{_SCHEMAS}Problem"}}},
    }
    for code, description in {
        "4XX": "Refused. `detail` names the field and the way to fix it.",
        "5XX": "The outcome is unknown. Retry the same request.",
    }.items()
}


def body(model: type[BaseModel], examples: dict[str, Any], required: bool = True) -> dict[str, Any]:
    """A route's `openapi_extra`. The model must also be passed to `install`."""
    content = {
        "schema": {"$ref": _SCHEMAS + model.__name__},
        "examples": {name: {"value": value} for name, value in examples.items()},
    }
    return {"requestBody": {"required": required, "content": {"application/json": content}}}


def query(model: type[BaseModel]) -> dict[str, Any]:
    """A route's `openapi_extra`, for optional parameters."""
    parameters = [
        {
            "name": name,
            "in": "query",
            "description": field.get("description", ""),
            "schema": field.get("anyOf", [field])[0],  # A query has no null.
            "examples": {value: {"value": value} for value in field.get("examples", [])},
        }
        for name, field in model.model_json_schema()["properties"].items()
    ]
    return {"parameters": parameters}


def install(app: FastAPI, bodies: list[type[BaseModel]]) -> None:
    generate = app.openapi

    def with_bodies() -> dict[str, Any]:
        _, definitions = models_json_schema(
            [(model, "validation") for model in bodies], ref_template=_SCHEMAS + "{model}"
        )
        document = generate()
        document["components"]["schemas"] |= definitions["$defs"]
        document["components"]["schemas"]["Problem"] = TypeAdapter(problems.Problem).json_schema()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}, {}]
        return document

    app.openapi = with_bodies  # type: ignore[method-assign]
