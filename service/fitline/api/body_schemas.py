"""For routes that read their own bodies: checking them, and describing them in OpenAPI."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, SkipValidation, ValidationError

from fitline.api.problems import invalid_request
from fitline.api.serving.json_body import Array, LongArray
from fitline.errors import BadInput
from fitline.inference.schema import Cell
from fitline.tables.options import ReadOptions

M = TypeVar("M", bound=BaseModel)

# Rows are checked as they are turned into numbers, which is far quicker than pydantic.
Records = SkipValidation[list[dict[str, Cell]]]
Lists = SkipValidation[list[list[Cell]]]
# Pydantic reports each fault, on the event loop, so it is never given millions of names or inputs.
MAX_NAMES = 50_000
FEW = Field(max_length=MAX_NAMES, fail_fast=True, strict=False)
Interval = Annotated[
    float | None,
    Field(gt=0, lt=1, description="Add bounds that hold this share of true values, such as 0.9."),
]

# The reading options that every query with a file takes, as arguments for `create_model`.
READING_FIELDS: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in ReadOptions.model_fields.items()
    if name != "types"
}

FILE: dict[str, Any] = {"schema": {"type": "string", "format": "binary"}}
FORM: dict[str, Any] = {
    "multipart/form-data": {
        "schema": {"type": "object", "properties": {"file": FILE["schema"]}, "required": ["file"]}
    }
}
HOUSE = {"area": 120, "rooms": 4, "age": 15, "district": "north", "garden": True}
HOUSE_CSV = "area,rooms,age,district,garden\n120,4,15,north,true\n"


def checked(kind: type[M], value: Any) -> M:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


def as_array(value: object, field: str) -> Array:
    if not isinstance(value, list | LongArray):
        raise BadInput("invalid_request", f"'{field}' must be a list. See /docs for examples.")
    return value


def json_body(kind: type[BaseModel], **examples: Any) -> dict[str, Any]:
    """An OpenAPI media type, with the schemas that it refers to written in place."""
    schema = kind.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inlined(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(inlined, value))
        if not isinstance(value, dict):
            return value
        if "$ref" in value:
            return inlined(definitions[value["$ref"].rpartition("/")[2]])
        return {key: inlined(each) for key, each in value.items()}

    named = {name: {"value": example} for name, example in examples.items()}
    return {"schema": inlined(schema), "examples": named}
