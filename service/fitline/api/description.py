"""The OpenAPI description: FastAPI's, plus the keys, the error replies and the examples."""

import json
from copy import deepcopy
from pathlib import Path
from typing import Any

import orjson
from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from fitline.api.access import is_public
from fitline.api.problems import MEDIA_TYPE, ProblemDetails
from fitline.explanations.learning_curve import LearningCurve
from fitline.worker.tasks.batch import BatchReport

# Real requests and replies, by operation. `make openapi` records them.
EXAMPLES = Path(__file__).with_name("examples.json")
FAILURES = {
    "4XX": "The request cannot be used. `detail` names the cause and says what to do.",
    "5XX": "503 or 507: the database, the stored files or the disk. Retry after `Retry-After`.",
}
FIRST_TAGS = ("Datasets", "Jobs", "Models", "Predictions")
JSON = "application/json"
SCHEMAS = "#/components/schemas/"
RESULTS: dict[str, type[BaseModel]] = {"batch": BatchReport, "learning_curve": LearningCurve}


def describe(app: FastAPI, url: str = "http://localhost:8000") -> dict[str, Any]:
    # Generated clients know a stored model's schema as `Model`.
    text = orjson.dumps(app.openapi()).replace(b"StoredModel", b"Model")
    description: dict[str, Any] = orjson.loads(text)
    description |= {"servers": [{"url": url}], "security": [{"key": []}]}
    description["tags"] = [{"name": name} for name in FIRST_TAGS]
    components = description["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for unused in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][unused]
    components["schemas"]["ProblemDetails"] = ProblemDetails.model_json_schema()
    _type_results(description)
    examples = orjson.loads(EXAMPLES.read_bytes())
    for path, operations in description["paths"].items():
        for operation in operations.values():
            if is_public(path):
                operation["security"] = []
            _add_examples(operation, examples.get(operation["operationId"], {}))
            _add_failures(operation)
            _describe_defaults(operation.get("requestBody"), components["schemas"])
    return description


def _type_results(description: dict[str, Any]) -> None:
    """The store keeps a job's `result` as any JSON, but each kind of job has its own."""
    schemas = description["components"]["schemas"]
    kinds: list[Any] = [(kind, "serialization") for kind in RESULTS.values()]
    found = models_json_schema(kinds, ref_template=SCHEMAS + "{model}")[1]["$defs"]
    schemas |= {name: schema for name, schema in found.items() if name not in schemas}
    # With a union, a typed caller could read no field without a cast.
    fields = {
        name: field | {"description": f"Of a `{kind}` job. {field.get('description', '')}".strip()}
        for kind, result in RESULTS.items()
        for name, field in schemas[result.__name__]["properties"].items()
    }
    schemas["JobResult"] = {"title": "JobResult", "type": "object", "properties": fields}
    del schemas[LearningCurve.__name__]
    for job, result in (("Job", "JobResult"), ("BatchJob", BatchReport.__name__)):
        schemas[job] = deepcopy(schemas["Job"]) | {"title": job}
        schemas[job]["properties"]["result"]["anyOf"][0] = {"$ref": SCHEMAS + result}
    accepted = description["paths"]["/models/{ref}/batches"]["post"]["responses"]["202"]
    accepted["content"][JSON]["schema"] = {"$ref": SCHEMAS + "BatchJob"}


def _describe_defaults(node: Any, schemas: dict[str, Any]) -> None:
    """Put a request's defaults in words: generators take a field with a `default` as required."""
    if isinstance(node, dict):
        if "$ref" in node:
            schema = schemas[node["$ref"].removeprefix(SCHEMAS)]
            for field in schema.get("properties", {}).values():
                if "default" in field:
                    said = f"By default `{json.dumps(field.pop('default'))}`."
                    field["description"] = f"{field.get('description', '')} {said}".strip()
            _describe_defaults(schema, schemas)
        node = list(node.values())
    for inner in node if isinstance(node, list) else ():
        _describe_defaults(inner, schemas)


def _add_examples(operation: dict[str, Any], examples: dict[str, Any]) -> None:
    if "request" in examples:
        operation["requestBody"]["content"][JSON]["example"] = examples["request"]
    if "reply" in examples:
        operation["responses"][examples["status"]]["content"][JSON]["example"] = examples["reply"]


def _add_failures(operation: dict[str, Any]) -> None:
    operation["responses"].pop("422", None)
    problem = {MEDIA_TYPE: {"schema": {"$ref": SCHEMAS + "ProblemDetails"}}}
    for statuses, meaning in FAILURES.items():
        failure = operation["responses"].setdefault(statuses, {"description": meaning})
        failure["content"] = failure.get("content", {}) | problem
