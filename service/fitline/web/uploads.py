"""Taking a file from a form, and offering a way out when it is refused.

A dataset never changes and its file is not kept, so a correction is a new upload. The options
in force travel in the page's address, spelt as `POST /datasets` takes them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response

from fitline.api.bodies import receive_upload
from fitline.api.body_schemas import checked
from fitline.api.routes.datasets import store_upload
from fitline.api.service import ServiceDep
from fitline.errors import BadInput, Problem
from fitline.tables.options import ReadOptions
from fitline.tables.types.ambiguity import Ambiguous
from fitline.web.rendering import go_to, page, page_router

router = page_router()


@dataclass
class Choices:
    """What a user has said about a file."""

    options: dict[str, str]
    types: dict[str, str]
    missing: list[str]

    @classmethod
    def among(cls, fields: Iterable[tuple[str, str]]) -> "Choices":
        choices = cls({}, {}, [])
        for name, value in fields:
            if value and name.partition(".")[0] == "type":
                column, _, kind = value.rpartition(":")
                choices.types[column] = kind
            elif name == "missing":
                choices.missing += filter(None, map(str.strip, value.split(";")))
            elif value and name in ReadOptions.model_fields and name != "types":
                choices.options[name] = value
        return choices

    def read_options(self) -> ReadOptions:
        return checked(ReadOptions, {**self.options, "types": self.types, "missing": self.missing})

    def query(self) -> list[tuple[str, str]]:
        types = (("type", ":".join(each)) for each in self.types.items())
        return [*self.options.items(), *types, *(("missing", each) for each in self.missing)]


@router.post("/ui/datasets")
async def upload_from_page(request: Request, service: ServiceDep) -> Response:
    async with receive_upload(request, service.store) as upload:
        remedy = upload.fields.get("remedy", "").partition("=")[::2]
        choices = Choices.among([*upload.fields.items(), remedy])
        try:
            dataset = await store_upload(service, upload, None, choices.read_options())
        except BadInput as problem:
            shown: dict[str, Any] = {"choices": choices, "remedies": _remedies(problem)}
            return page(request, "refused", problem, title=upload.filename, **shown)
    return go_to(f"/ui/datasets/{dataset.id}?{urlencode(choices.query())}".rstrip("?"))


def _remedies(problem: Problem) -> dict[str, str]:
    """The options that would settle an ambiguous file, each with what it means."""
    return (
        {each: _meaning(each) for each in problem.options} if isinstance(problem, Ambiguous) else {}
    )


def _meaning(option: str) -> str:
    if option == "decimal=.":
        return "The decimal mark is a point: 1,234.5"
    if option == "decimal=,":
        return "The decimal mark is a comma: 1.234,5"
    if option.find("%d") < option.find("%m"):
        return "The day comes first: 04/03 is 4 March"
    return "The month comes first: 04/03 is April 3"
