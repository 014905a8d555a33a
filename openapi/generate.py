"""Call every operation with its example, record the replies, and write the generated files."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
from benchmarks.harness import Server, running_server

from fitline.api.description import EXAMPLES, JSON, describe
from fitline.serve import whole_app
from openapi.postman import FORECAST_JOB, HOUSES, ID, LAST, VISITORS, collection

DESCRIPTION = Path(__file__).with_name("openapi.json")
COLLECTION = Path(__file__).with_name("postman_collection.json")
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
REQUESTS: dict[str, Any] = {
    "create_job": {
        "dataset": "ds_0123456789abcdef0123",
        "target": "price",
        "regressor": "ridge",
        "search": {"alpha": [0.1, 1, 10]},
        "test": {"fraction": 0.2},
        "name": "houses",
    },
    "create_batch": {"dataset": "ds_0123456789abcdef0123"},
}


def stock(server: Server) -> dict[str, str]:
    """Store what the examples speak of. Gives an id for each first step of a path."""
    server.train(server.upload(VISITORS), **FORECAST_JOB)
    dataset = server.upload(HOUSES, name="houses")
    for _ in range(2):
        model = server.train(**REQUESTS["create_job"] | {"dataset": dataset})
        server.http.put(f"/models/{model['id']}/aliases/production").raise_for_status()
    batch = server.http.post("/models/houses/batches?wait=60", json={"dataset": dataset}).json()
    return {"datasets": dataset, "jobs": model["job"], "batch": batch["id"]}


def tour(server: Server, ids: dict[str, str]) -> Iterator[tuple[str, httpx.Response]]:
    """Each operation's replies to its examples."""
    operations = {
        operation["operationId"]: (method, path, operation)
        for path, methods in server.get("/openapi.json")["paths"].items()
        for method, operation in methods.items()
    }
    for name in [*(name for name in operations if name not in LAST), *LAST]:
        method, path, operation = operations[name]
        values = {"id": ids.get("batch" if path.endswith("/output") else path.split("/")[1])}
        query = {}
        for parameter in operation.get("parameters", []):
            field, schema = parameter["name"], parameter["schema"]
            if field == "wait":
                query[field] = 60
            elif parameter.get("required") and field != "id":
                choice = schema["examples"][0] if "examples" in schema else schema["enum"][0]
                (values if parameter["in"] == "path" else query)[field] = choice
        if "format" in values:
            values["format"] = "json"
        for body in _bodies(operation, ids["datasets"]):
            yield name, server.http.request(method, path.format(**values), params=query, **body)


def _bodies(operation: dict[str, Any], dataset: str) -> list[dict[str, Any]]:
    content = operation.get("requestBody", {}).get("content", {})
    if request := REQUESTS.get(operation["operationId"]):
        content = {JSON: {"example": request}}
    bodies = []
    for media_type, media in content.items():
        named = [each["value"] for each in media.get("examples", {}).values()]
        for example in [*named, *filter(None, [media.get("example")])]:
            text = ID.sub(dataset, json.dumps(example)) if media_type == JSON else example
            bodies.append({"content": text, "headers": {"Content-Type": media_type}})
    # /predict takes a file only with `?model=`, which its JSON form must not have.
    return [each for each in bodies if JSON in each["headers"].values()] or bodies or [{}]


def _shortened(value: Any) -> Any:
    """A reply with short lists, and with nothing that differs from run to run."""
    match value:
        case dict():
            return {key: _shortened(each) for key, each in value.items()}
        case list():
            return [_shortened(each) for each in value[:2]]
        case float():
            return float(f"{value:.6g}")
        case str():
            return TIME.sub("2027-01-01T12:00:00Z", ID.sub(r"\1_0123456789abcdef0123", value))
    return value


def main() -> None:
    examples: dict[str, Any] = {}
    with running_server() as server:
        for name, response in tour(server, stock(server)):
            if response.raise_for_status().content and response.headers["content-type"] == JSON:
                reply = _shortened(response.json())
                if isinstance(reply, dict) and "items" in reply:
                    del reply["items"][1:]
                request = {"request": REQUESTS[name]} if name in REQUESTS else {}
                status = str(response.status_code)
                examples.setdefault(name, request | {"status": status, "reply": reply})
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(examples.items()))
    EXAMPLES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    description = describe(whole_app())
    DESCRIPTION.write_text(json.dumps(description, indent=1) + "\n")
    COLLECTION.write_text(json.dumps(collection(description), indent=1) + "\n")


if __name__ == "__main__":
    main()
