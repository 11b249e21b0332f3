"""The OpenAPI document, made of the route table and its types."""

import re
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from midturn.core.events import Event
from midturn.server import problems, relay
from midturn.server.reading import MAX_KEY_LENGTH
from midturn.server.routes import EVENTS, ROUTES, Route
from midturn.server.shapes import Closed, Health, ProblemDetails

JSON = "application/json"
Schemas = dict[Any, dict[str, Any]]

_ERRORS = {
    str(status): {"$ref": "#/components/responses/Problem"}
    for status in sorted({*problems.STATUSES.values(), HTTPStatus.REQUEST_ENTITY_TOO_LARGE.value})
}


@cache
def document() -> dict[str, Any]:
    types = [Health, ProblemDetails, Event | Closed]
    types += [shape for route in ROUTES for shape in (route.body, route.answer) if shape]
    made, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(map(id, types), made, strict=True))
    health = {
        "operationId": "health",
        "summary": "Say whether requests are taken",
        "security": [],
        "responses": {"200": _answer(JSON, made[0])} | _ERRORS,
    }
    paths: dict[str, dict[str, Any]] = {"/health": {"get": health}}
    for route in ROUTES:
        operation = _operation(route, schemas, made[2])
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "midturn", "version": version("midturn")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "responses": {"Problem": _answer(problems.MEDIA_TYPE, made[1], "What went wrong")},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route[Any], schemas: Schemas, event: dict[str, Any]) -> dict[str, Any]:
    if route is EVENTS:
        data = {"type": "string", "contentMediaType": JSON, "contentSchema": event}
        frame = {"type": "object", "properties": {"id": {"type": "string"}, "data": data}}
        answer = _answer(relay.MEDIA_TYPE, frame, "Server-sent events; this is the shape of each")
    elif route.status == HTTPStatus.NO_CONTENT:
        answer = {"description": "Done"}
    else:
        answer = _answer(JSON, schemas[id(route.answer)])
    operation = {
        "operationId": route.name,
        "summary": route.summary,
        "parameters": _parameters(route),
        "responses": {str(route.status): answer} | _ERRORS,
    }
    if route.body:
        operation["requestBody"] = {"content": {JSON: {"schema": schemas[id(route.body)]}}}
    return operation


def _parameters(route: Route[Any]) -> list[dict[str, Any]]:
    found = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
        for name in re.findall(r"{(\w+)}", route.path)
    ]
    for field in msgspec.structs.fields(route.query) if route.query else ():
        schema = msgspec.json.schema(field.type)
        schema = schema.get("anyOf", [schema])[0]  # in a query, None is said by leaving it out
        found.append({"name": field.name, "in": "query", "schema": schema})
        if route is EVENTS:
            found.append({"name": "Last-Event-ID", "in": "header", "schema": schema})
    if route.effect != "none":
        key = {"type": "string", "maxLength": MAX_KEY_LENGTH}
        found.append({"name": "Idempotency-Key", "in": "header", "schema": key})
    return found


def _answer(media_type: str, schema: dict[str, Any], description: str = "Done") -> dict[str, Any]:
    return {"description": description, "content": {media_type: {"schema": schema}}}
