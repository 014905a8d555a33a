"""Query parameters. One that is misspelt is refused, since ignoring it would widen the request."""

from collections.abc import Collection, Iterator
from typing import get_origin

from fastapi import Request
from fastapi.dependencies.models import Dependant
from starlette.datastructures import QueryParams

from fitline.api.body_schemas import M, checked
from fitline.errors import BadInput, quoted, suggest


class UnknownParameter(BadInput):
    """This is a 422 even on routes whose protocol has another status for bad input."""


async def check_query(request: Request) -> None:
    """For every route of the API. Pages take what a link may add."""
    route = request.scope["route"]
    if request.scope["query_string"] and route.include_in_schema:
        _refuse_unknown(request.query_params, list(_declared(route.dependant)))


def checked_query(kind: type[M], query: QueryParams) -> M:
    """What FastAPI would make of a query, for a route that runs without it."""
    fields = kind.model_fields
    _refuse_unknown(query, fields)
    lists = (name for name in query if get_origin(fields[name].annotation) is list)
    return checked(kind, dict(query) | {name: query.getlist(name) for name in lists})


def _declared(dependant: Dependant) -> Iterator[str]:
    for parameter in dependant.query_params:
        yield from getattr(parameter.field_info.annotation, "model_fields", [parameter.alias])
    for inner in dependant.dependencies:
        yield from _declared(inner)


def _refuse_unknown(query: QueryParams, known: Collection[str]) -> None:
    for name in query:
        if name not in known:
            hint = suggest(name, known) if known else "This call takes none."
            detail = f"{quoted(name)} is not a known query parameter. {hint}"
            raise UnknownParameter("invalid_request", detail)
