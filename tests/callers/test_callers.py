"""The API through its callers' own tools: Postman's runner, and TypeScript's generator."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from benchmarks.harness import Server
from openapi.generate import COLLECTION, DESCRIPTION
from openapi.postman import HOUSES, collection
from pytest import approx

HERE = Path(__file__).parent
ROW = {"area": 120, "rooms": 4, "age": 20, "district": "north", "garden": True}


@pytest.fixture
def node(tmp_path):
    """Runs a command in a project that has the packages."""
    if not (shutil.which("node") and (HERE / "node_modules").is_dir()):
        pytest.skip("run `npm install --prefix tests/callers --no-package-lock`")
    (tmp_path / "node_modules").symlink_to(HERE / "node_modules")
    shutil.copy(HERE / "package.json", tmp_path)

    def run(tool, *args):
        path = tool if tool == "node" else HERE / "node_modules" / ".bin" / tool
        done = subprocess.run([path, *args], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("callers")) as server:
        yield server


def test_the_committed_collection_is_that_of_the_committed_description():
    is_current = json.loads(COLLECTION.read_text()) == collection(
        json.loads(DESCRIPTION.read_text())
    )
    assert is_current, "run `make openapi`"


def test_a_typescript_caller_compiles_and_runs(node, own_server, tmp_path):
    (tmp_path / "openapi.json").write_text(own_server.http.get("/openapi.json").text)
    shutil.copy(HERE / "caller.ts", tmp_path)
    node("openapi-typescript", "openapi.json", "-o", "fitline.d.ts")
    node("tsc", "--strict", "--module", "nodenext", "--skipLibCheck", "caller.ts")

    call = "(await import('./caller.js')).run(...process.argv.slice(1))"
    script = f"console.log(JSON.stringify(await {call}))"
    got = json.loads(
        node("node", "--input-type=module", "-e", script, own_server.url, HOUSES.read_text())
    )

    assert got["predictions"] == approx(own_server.predict("houses", [ROW])["predictions"])
    assert (got["status"], len(got["drifts"]), got["r2"] > 0.9) == ("succeeded", 5, True)


def test_postman_replays_the_whole_collection(node, own_server, tmp_path):
    # Rolling back needs a version to go back to.
    earlier = own_server.train(own_server.upload(HOUSES), "price", regressor="ridge", name="houses")
    own_server.http.put(f"/models/{earlier['id']}/aliases/production").raise_for_status()
    description = own_server.get("/openapi.json")
    (tmp_path / "collection.json").write_text(json.dumps(collection(description)))

    node("newman", "run", "collection.json", "-r", "json", "--reporter-json-export", "run.json")

    calls = json.loads((tmp_path / "run.json").read_text())["run"]["executions"]
    replies = {call["item"]["name"]: call["response"] for call in calls}
    # A forecast needs an upload and a job of its own.
    assert len(calls) == sum(map(len, description["paths"].values())) + 2
    assert {name: each["code"] for name, each in replies.items() if each["code"] >= 300} == {}
    assert json.loads(bytes(replies["Predict"]["stream"]["data"]))["predictions"][0] > 0
