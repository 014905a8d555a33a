import json
import os
import re

import jsonschema_rs
import pytest
import schemathesis
from benchmarks.harness import Server
from hypothesis import HealthCheck, Phase, given, settings
from openapi.generate import DESCRIPTION, JSON, stock, tour
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

CASES = int(os.environ.get("FITLINE_TEST_CASES", "5"))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
COMMITTED = json.loads(DESCRIPTION.read_text())
OPERATIONS = [(method, path) for path, methods in COMMITTED["paths"].items() for method in methods]


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("openapi")) as server:
        yield server


@pytest.fixture(scope="module")
def ids(own_server):
    return stock(own_server)


@pytest.fixture(scope="module")
def schema():
    return schemathesis.openapi.from_path(DESCRIPTION)


def test_the_committed_description_is_the_servers(own_server):
    served = own_server.get("/openapi.json")
    assert served["servers"] == [{"url": own_server.url}]
    is_current = served | {"servers": COMMITTED["servers"]} == COMMITTED
    assert is_current, "run `make openapi`"


def test_every_json_body_has_an_example_that_fits_its_schema():
    for method, path in OPERATIONS:
        operation = COMMITTED["paths"][path][method]
        success = operation["responses"][min(operation["responses"])]
        for part in (operation.get("requestBody", {}), success):
            if media := part.get("content", {}).get(JSON):
                named = [each["value"] for each in media.get("examples", {}).values()]
                whole = media["schema"] | {"components": COMMITTED["components"]}
                for example in named or [media["example"]]:
                    jsonschema_rs.validate(whole, example)


def test_every_example_works(own_server, schema):
    for name, response in tour(own_server, stock(own_server)):
        assert response.is_success, (name, response.text)


def test_the_docs_page_needs_no_internet(own_server):
    page = own_server.http.get("/docs").text
    assert "http" not in page
    assert "SwaggerUIBundle" in own_server.http.get("/docs/swagger-ui-bundle.js").text


@pytest.mark.parametrize(("method", "path"), OPERATIONS)
def test_generated_requests_get_replies_that_fit_the_description(
    own_server, ids, schema, method, path
):
    operation = schema[path][method]
    cases = operation.as_strategy() | operation.as_strategy(GenerationMode.NEGATIVE)

    @settings(
        max_examples=CASES,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def check(case):
        if "wait" in (case.query or {}):
            case.query["wait"] = 0
        case.call_and_validate(base_url=own_server.url, checks=CHECKS)
        if method == "delete":
            return
        # Generated ids name nothing, so ask again about things that exist.
        real = {"id": ids.get(path.split("/")[1]), "ref": "houses", "version": "1"}
        case.path_parameters = {k: real.get(k, v) for k, v in (case.path_parameters or {}).items()}
        if isinstance(case.body, dict) and "dataset" in case.body:
            case.body |= {"dataset": ids["datasets"]} | (
                {"target": "price"} if path == "/jobs" else {}
            )
        reply = case.call_and_validate(base_url=own_server.url, checks=CHECKS)
        if reply.status_code == 202:
            own_server.http.post(f"/jobs/{reply.json()['id']}/cancel")

    check()


def test_every_route_refuses_a_query_parameter_that_it_does_not_know(own_server, refused):
    for path, methods in own_server.get("/openapi.json")["paths"].items():
        for method in methods:
            url = re.sub(r"\{\w+\}", "x", path) + "?older_than=90d"
            body = {"json": {}} if method == "post" else {}
            refused(own_server.http.request(method, url, **body), 422, "'older_than'")
    refused(own_server.http.get("/models?nmae=houses"), 422, "Did you mean 'name'?")
    assert own_server.http.get("/?utm_source=mail").is_success
