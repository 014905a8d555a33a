"""Who may call what."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from fastapi import Request
from starlette.requests import cookie_parser

from fitline.api.problems import Forbidden, Unauthorized
from fitline.settings import is_loopback
from fitline.store.keys import SCOPES, Keyring, Scope

F = TypeVar("F", bound=Callable[..., Any])

SESSION_COOKIE = "fitline_session"
LOGIN_PATH = "/ui/login"
HEALTH_PATHS = {"/health", "/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"}
PUBLIC_PATHS = {*HEALTH_PATHS, "/openapi.json", "/docs", LOGIN_PATH}
PUBLIC_FOLDERS = ("/docs/", "/ui/static/")

_SCOPES_NEEDED: dict[Callable[..., Any], Scope] = {}


def needs(scope: Scope) -> Callable[[F], F]:
    """Set a route's scope. Without this, GET needs `read` and every other method `write`."""

    def mark(endpoint: F) -> F:
        _SCOPES_NEEDED[endpoint] = scope
        return endpoint

    return mark


async def check_scope(request: Request) -> None:
    if is_public(request.scope["path"]):
        return
    usual: Scope = "read" if request.method in ("GET", "HEAD") else "write"
    needed = _SCOPES_NEEDED.get(request.scope["endpoint"], usual)
    held = request.scope["key_scope"]
    if SCOPES.index(held) < SCOPES.index(needed):
        detail = f"This needs a key with the scope '{needed}', and yours has '{held}'."
        raise Forbidden("insufficient_scope", detail)


def admit(keyring: Keyring, path: str, headers: dict[bytes, bytes]) -> Scope | None:
    """The caller's scope, which only a public path lets be None."""
    host = headers.get(b"host", b"")
    if keyring.is_open and not _is_loopback_host(host):
        detail = (
            "Without a key, the service answers only as localhost. "
            "Make one with `fitline keys create NAME --scope write`."
        )
        raise Forbidden("foreign_host", detail)
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    # A browser adds cookies to any site's requests, but never a key.
    if keyring.is_open or scheme.lower() != "bearer":
        if _is_from_another_site(headers, host):
            detail = "A page of another site may call the service only with a key."
            raise Forbidden("foreign_origin", detail)
        cookies = headers.get(b"cookie")
        token = cookie_parser(cookies.decode("latin-1")).get(SESSION_COOKIE, "") if cookies else ""
    scope = keyring.scope_of(token.strip())
    if scope is None and not is_public(path):
        if token:
            raise Unauthorized("invalid_key", "The key is unknown, or has been revoked.")
        raise Unauthorized("key_required", "Send a key in the header `Authorization: Bearer KEY`.")
    return scope


def is_public(path: str) -> bool:
    return path in PUBLIC_PATHS or path.startswith(PUBLIC_FOLDERS)


def is_page(path: str) -> bool:
    return path == "/" or path.startswith("/ui/")


def _is_from_another_site(headers: dict[bytes, bytes], host: bytes) -> bool:
    if (origin := headers.get(b"origin")) is not None:
        return origin.partition(b"://")[2].lower() != host.lower()
    # An image or a frame is fetched with no Origin. Only following a link is let through.
    is_cross_site = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
    return is_cross_site and headers.get(b"sec-fetch-dest") != b"document"


@lru_cache(maxsize=64)
def _is_loopback_host(header: bytes) -> bool:
    host = header.decode("latin-1")
    return is_loopback(host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0])
