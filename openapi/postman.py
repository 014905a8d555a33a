"""A Postman collection whose calls work as they are imported.

Postman's import of the description sends a placeholder for every optional parameter. Here those
are switched off, bodies are the examples, and each new id is kept for the calls that follow.
"""

import json
import re
from copy import deepcopy
from pathlib import Path
from typing import Any

from fitline.api.description import JSON

HOUSES = Path(__file__).parents[1] / "examples" / "houses.csv"
VISITORS = HOUSES.with_name("visitors.csv")
FORECAST_JOB = {
    "target": "visitors",
    "name": "visitors",
    "forecast": {"time": "month", "horizon": 6},
}
ID = re.compile(r"\b(ds|job|mdl)_[0-9a-f]{20}\b")
FORMAT = "https://schema.getpostman.com/json/collection/v2.1.0/collection.json"
FIRST = ("upload_dataset", "create_job", "get_model", "predict", "create_batch", "get_job_output")
# An operation whose example needs another's to have come first.
LAST = ("roll_back_alias", "delete_alias", "delete_model", "delete_job", "delete_dataset")
# By operation, the variables that it sets, and the fields of its reply that they come from.
KEPT = {
    "upload_dataset": {"dataset": "id"},
    "create_job": {"job": "id", "model": "model"},
    "create_batch": {"batch": "id"},
}
KEEPING = 'if (pm.response.code < 300) pm.collectionVariables.set("%s", pm.response.json().%s);'


def collection(description: dict[str, Any]) -> dict[str, Any]:
    folders: dict[str, list[Any]] = {tag["name"]: [] for tag in description["tags"]}
    items = {}
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            items[name := operation["operationId"]] = _item(path, method, operation)
            if name not in (*FIRST, *LAST):
                folders.setdefault(operation["tags"][0], []).append(items[name])
    folders["Forecasts"][:0] = _forecast_training(items["upload_dataset"], items["create_job"])
    folders = {"Start here": [items[name] for name in FIRST], **folders}
    folders["Undo and delete"] = [items[name] for name in LAST]
    variables = {"baseUrl": description["servers"][0]["url"], "apiKey": ""}
    variables |= {name: "" for kept in KEPT.values() for name in kept} | {"visitors": ""}
    return {
        "info": {
            "name": description["info"]["title"],
            "description": "Send the calls in *Start here* in order. The others use the ids that "
            "those keep. If the service has keys, put one in the variable `apiKey`.",
            "schema": FORMAT,
        },
        "auth": {"type": "bearer", "bearer": [{"key": "token", "value": "{{apiKey}}"}]},
        "variable": [{"key": name, "value": value} for name, value in variables.items()],
        "item": [{"name": name, "item": inside} for name, inside in folders.items()],
    }


def _forecast_training(upload: dict[str, Any], job: dict[str, Any]) -> list[dict[str, Any]]:
    """Those two calls again, for the model that the forecasts' examples name."""
    upload, job = deepcopy(upload), deepcopy(job)
    upload["request"]["body"]["raw"] = VISITORS.read_text()
    upload["event"][0]["script"]["exec"] = [KEEPING % ("visitors", "id")]
    job["request"]["body"]["raw"] = json.dumps({"dataset": "{{visitors}}"} | FORECAST_JOB, indent=2)
    return [upload | {"name": "Upload a series"}, job | {"name": "Train a forecast", "event": []}]


def _item(path: str, method: str, operation: dict[str, Any]) -> dict[str, Any]:
    given: dict[str, list[Any]] = {"path": [], "query": [], "header": []}
    for parameter in operation.get("parameters", []):
        value = _value(path, parameter)
        given[parameter["in"]].append(
            {"key": parameter["name"], "value": value or "", "disabled": value is None}
            | {"description": parameter.get("description", "")}
        )
    # Postman's path variables are whole segments, so `{kind}.{format}` is written out.
    path = re.sub(r"/\{(\w+)\}(?=/|$)", r"/:\1", path)
    path = path.format(**{each["key"]: each["value"] for each in given["path"]})
    query = "&".join(f"{q['key']}={q['value']}" for q in given["query"] if not q["disabled"])
    request = {
        "method": method.upper(),
        "description": operation.get("description", ""),
        "header": given["header"],
        "url": {
            "raw": f"{{{{baseUrl}}}}{path}?{query}".removesuffix("?"),
            "host": ["{{baseUrl}}"],
            "path": path.split("/")[1:],
            "query": given["query"],
            "variable": [each for each in given["path"] if f":{each['key']}" in path.split("/")],
        },
    }
    if content := operation.get("requestBody", {}).get("content"):
        request["body"] = _body(content)
    item = {"name": operation["summary"], "request": request}
    if kept := KEPT.get(operation["operationId"]):
        lines = [KEEPING % each for each in kept.items()]
        item["event"] = [{"listen": "test", "script": {"type": "text/javascript", "exec": lines}}]
    return item


def _value(path: str, parameter: dict[str, Any]) -> str | None:
    """What to send, or None to leave the parameter switched off."""
    name, schema = parameter["name"], parameter["schema"]
    if name == "id":
        kind = "batch" if path.endswith("/output") else path.split("/")[1].removesuffix("s")
        return f"{{{{{kind}}}}}"
    if name == "ref" and "{version}" not in path and not path.endswith("/series"):
        return "{{model}}"
    if name == "wait":
        return "60"
    return str((schema.get("examples") or schema["enum"])[0]) if parameter["required"] else None


def _body(content: dict[str, Any]) -> dict[str, Any]:
    """A table goes as text, since a collection cannot carry a file."""
    if JSON not in content:
        return {"mode": "raw", "raw": HOUSES.read_text(), "options": {"raw": {"language": "text"}}}
    media = content[JSON]
    example = media.get("example") or next(iter(media["examples"].values()))["value"]
    text = ID.sub("{{dataset}}", json.dumps(example, indent=2))
    return {"mode": "raw", "raw": text, "options": {"raw": {"language": "json"}}}
