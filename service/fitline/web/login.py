"""Exchanging a key for a session cookie.

The gate takes the cookie in place of a key, and refuses it from another site's page.
"""

import re
from typing import Annotated

from fastapi import Form, Request, Response

from fitline.api.access import LOGIN_PATH, SESSION_COOKIE, needs
from fitline.api.problems import Forbidden, Unauthorized
from fitline.api.service import ServiceDep, StoreDep
from fitline.store import keys
from fitline.web.rendering import go_to, needs_key, page, page_router

OWN_PAGE = re.compile(r"/ui/(datasets|jobs|models)(/[\w.:@-]+)?", re.ASCII)

router = page_router()


@router.get(LOGIN_PATH)
def login_page(request: Request) -> Response:
    return page(request, "login") if needs_key(request) else go_to("/")


@router.post(LOGIN_PATH)
def log_in(
    request: Request, service: ServiceDep, key: Annotated[str, Form()] = "", next: str = ""
) -> Response:
    if service.lookups.keyring.scope_of(key.strip()) == "predict":
        detail = "This key can only predict. These pages need one with the scope 'read' or 'write'."
        return page(request, "login", Forbidden("insufficient_scope", detail))
    if (token := keys.open_session(service.store, key.strip())) is None:
        detail = "The key is unknown, or has been revoked."
        return page(request, "login", Unauthorized("invalid_key", detail))
    response = go_to(next if OWN_PAGE.fullmatch(next) else "/")
    # Behind a proxy that ends TLS, only the browser knows the scheme.
    is_secure = request.headers.get("origin", request.url.scheme).startswith("https")
    response.set_cookie(
        SESSION_COOKIE, token, keys.SESSION_S, secure=is_secure, httponly=True, samesite="strict"
    )
    return response


@router.post("/ui/logout")
@needs("predict")
def log_out(request: Request, store: StoreDep) -> Response:
    keys.close_session(store, request.cookies.get(SESSION_COOKIE, ""))
    response = go_to(LOGIN_PATH)
    response.delete_cookie(SESSION_COOKIE)
    return response
