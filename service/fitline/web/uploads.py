"""Taking a file from a form, and offering a way out when it is refused.

A dataset never changes and its file is not kept, so a correction is a new upload. The options
in force travel in the page's address, spelt as `POST /datasets` takes them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from urllib.parse import urlencode

from fastapi import Request, Response
from pydantic import ValidationError

from fitline.api.bodies import receive_upload
from fitline.api.problems import invalid_request
from fitline.api.service import ServiceDep
from fitline.errors import BadInput, Problem
from fitline.store import datasets
from fitline.tables.options import ReadOptions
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
        try:
            return ReadOptions.model_validate(
                {**self.options, "types": self.types, "missing": self.missing}
            )
        except ValidationError as error:
            raise invalid_request(error.errors()) from None

    def query(self) -> list[tuple[str, str]]:
        types = (("type", ":".join(each)) for each in self.types.items())
        return [*self.options.items(), *types, *(("missing", each) for each in self.missing)]


@router.post("/ui/datasets")
async def upload_from_page(request: Request, service: ServiceDep) -> Response:
    async with receive_upload(request, service.store) as upload:
        remedy = upload.fields.get("remedy", "").partition("=")[::2]
        choices = Choices.among([*upload.fields.items(), remedy])
        name = upload.filename and PurePath(upload.filename).stem[:200]
        try:
            dataset = await service.pools.run(
                "upload",
                datasets.create,
                service.store,
                upload.path,
                name,
                choices.read_options(),
                is_small=upload.is_small,
            )
        except BadInput as problem:
            remedies = _remedies(problem)
            return page(
                request,
                "refused",
                problem,
                title=upload.filename,
                choices=choices,
                remedies=remedies,
            )
    return go_to(f"/ui/datasets/{dataset.id}?{urlencode(choices.query())}".rstrip("?"))


def _remedies(problem: Problem) -> dict[str, str]:
    """The options that would settle an ambiguous file, each with what it means."""
    if problem.code == "ambiguous_number":
        return {
            "decimal=.": "The decimal mark is a point: 1,234.5",
            "decimal=,": "The decimal mark is a comma: 1.234,5",
        }
    if problem.code == "ambiguous_date":
        offered = problem.detail.rpartition("Add the option ")[2].removesuffix(".").split(" or ")
        return {option: _date_order(option) for option in offered}
    return {}


def _date_order(option: str) -> str:
    if option.find("%d") < option.find("%m"):
        return "The day comes first: 04/03 is 4 March"
    return "The month comes first: 04/03 is April 3"
