"""The OpenAPI description: FastAPI's, plus the keys, the error replies and the examples."""

from pathlib import Path
from typing import Any

import orjson
from fastapi import FastAPI

from fitline.api.access import is_public
from fitline.api.problems import MEDIA_TYPE, ProblemDetails

# Real requests and replies, by operation. `make openapi` records them.
EXAMPLES = Path(__file__).with_name("examples.json")
FAILURES = {
    "4XX": "The request cannot be used. `detail` names the cause and says what to do.",
    "5XX": "503 or 507: the database, the stored files or the disk. Retry after `Retry-After`.",
}
FIRST_TAGS = ("Datasets", "Jobs", "Models", "Predictions")
JSON = "application/json"


def describe(app: FastAPI, url: str = "http://localhost:8000") -> dict[str, Any]:
    description: dict[str, Any] = orjson.loads(orjson.dumps(app.openapi()))
    description |= {"servers": [{"url": url}], "security": [{"key": []}]}
    description["tags"] = [{"name": name} for name in FIRST_TAGS]
    components = description["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for unused in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][unused]
    components["schemas"]["ProblemDetails"] = ProblemDetails.model_json_schema()
    examples = orjson.loads(EXAMPLES.read_bytes())
    for path, operations in description["paths"].items():
        for operation in operations.values():
            if is_public(path):
                operation["security"] = []
            _add_examples(operation, examples.get(operation["operationId"], {}))
            _add_failures(operation)
    return description


def _add_examples(operation: dict[str, Any], examples: dict[str, Any]) -> None:
    if "request" in examples:
        operation["requestBody"]["content"][JSON]["example"] = examples["request"]
    if "reply" in examples:
        operation["responses"][examples["status"]]["content"][JSON]["example"] = examples["reply"]


def _add_failures(operation: dict[str, Any]) -> None:
    operation["responses"].pop("422", None)
    problem = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
    for statuses, meaning in FAILURES.items():
        failure = operation["responses"].setdefault(statuses, {"description": meaning})
        failure["content"] = failure.get("content", {}) | problem
