import re
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="module")
def job(server, mixed):
    """A finished comparison whose dataset has since been deleted."""
    dataset = server.upload(mixed)
    tree = {"regressor": "decision_tree", "search": {"max_depth": [1, 3, 6]}}
    job = server.run_job(dataset, "price", compare=[tree], metric="mae")
    assert server.http.delete(f"/datasets/{dataset}").status_code == 204
    return job


def test_every_listed_picture_is_served(server, houses, job):
    owners = {f"/datasets/{houses}": 3, f"/jobs/{job['id']}": 2, f"/models/{job['model']}": 7}
    for owner, count in owners.items():
        plots = server.get(f"{owner}/plots")["items"]
        assert len(plots) == count
        query = {"target": "price"} if owner.startswith("/datasets") else {}
        for plot in plots:
            title = server.get(plot["numbers"], **query)["title"]
            reply = server.http.get(plot["svg"], params=query)
            assert reply.headers["content-type"] == "image/svg+xml"
            assert title in reply.text
    assert server.http.get(plots[0]["png"]).content.startswith(b"\x89PNG")


def test_a_jobs_pictures_hold_its_candidates_scores(server, job):
    tried = server.get(f"/jobs/{job['id']}/candidates")["items"]
    (panel,) = server.get(f"/jobs/{job['id']}/plots/comparison.json")["panels"]
    best, folds = panel["series"][0], [fold["mae"] for fold in tried[0]["metrics"]["folds"]]
    assert panel["y"]["levels"] == ["decision_tree", "mean"]
    assert best["high"][0] == pytest.approx(
        tried[0]["metrics"]["cv"]["mae"] + np.std(folds, ddof=1)
    )
    (panel,) = server.get(f"/jobs/{job['id']}/plots/validation_curve.json")["panels"]
    by_depth = {each["params"].get("max_depth"): each["metrics"] for each in tried}
    for series, which in zip(panel["series"], ("train", "cv"), strict=False):
        assert series["y"] == [by_depth[depth][which]["mae"] for depth in (1, 3, 6)]


def test_explanations_outlive_the_dataset(server, job, mixed):
    model = f"/models/{job['model']}"
    assert server.get(f"{model}/importance")["items"][0]["feature"] in ("size", "town")
    assert server.get(f"{model}/dependence", feature="pool")["values"] == [False, True]
    first = server.get(f"{model}/worst", limit=2)
    third = server.get(f"{model}/worst", cursor=first["next"])["items"][0]
    assert abs(third["error"]) <= abs(first["items"][1]["error"])
    assert third["values"] | {"price": third["actual"]} == mixed.row(third["row"], named=True)


def test_the_learning_curve_is_refitted_once(server, houses):
    model = server.train(houses, "price", regressor="ridge", cv={"method": "time", "column": "age"})
    path = f"/models/{model['id']}/plots/learning_curve.json"
    early = server.http.get(path, params={"wait": 0})
    assert early.status_code == 202
    assert server.get(path) == server.get(path, wait=0)
    made = server.get("/jobs", kind="learning_curve")["items"]
    assert [j["id"] for j in made if j["request"]["model"] == model["id"]] == [early.json()["id"]]


def test_a_curve_on_group_folds_needs_its_dataset(server, mixed):
    dataset, cv = server.upload(mixed), {"method": "group", "column": "town", "folds": 2}
    model = server.train(dataset, "price", regressor="linear", cv=cv)
    server.http.delete(f"/datasets/{dataset}")
    reply = server.http.get(f"/models/{model['id']}/plots/learning_curve.svg")
    assert (reply.status_code, reply.json()["code"]) == (409, "dataset_deleted")


@pytest.mark.parametrize(
    ("path", "status", "says"),
    [
        ("/datasets/{dataset}/plots/scatter.svg", 422, "needs ?target="),
        ("/datasets/{dataset}/plots/scatter.svg?target=district", 422, "category column"),
        ("/datasets/{dataset}/correlations?column=are", 422, "Did you mean 'area'"),
        ("/jobs/{job}/plots/validation_curve.svg?param=depth", 422, "Did you mean 'max_depth'"),
        ("/models/{model}/plots/fit.svg?feature=sise", 422, "Did you mean 'size'"),
        ("/models/{model}/plots/tree.svg?tree=1", 422, "1 tree"),
        ("/models/{model}/plots/loss.svg", 404, "It has 'predicted'"),
        ("/models/{model}/plots/fit.gif", 422, "'svg', 'png' or 'json'"),
    ],
)
def test_a_bad_request_says_what_to_do(server, houses, job, path, status, says):
    reply = server.http.get(path.format(dataset=houses, job=job["id"], model=job["model"]))
    assert reply.status_code == status
    assert says in reply.json()["detail"]


def test_the_manuals_examples_run(server, houses_model, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "explanations.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    script = script.replace("localhost:8000", server.url).replace("houses", houses_model["id"])
    script = script.replace("curl -s", "curl -s --fail --noproxy '*'")
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, capture_output=True, check=True)
    assert b'"contributions"' in done.stdout
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_jobs_picture_marks_the_model_that_was_stored(server):
    x = np.random.default_rng(0).normal(size=(20, 4))
    table = pl.DataFrame(x[:, :3]).with_columns(y=x.sum(axis=1))
    job = server.run_job(server.upload(table), "y")
    best = server.get(f"/jobs/{job['id']}/candidates")["items"][0]["regressor"]
    (panel,) = server.get(f"/jobs/{job['id']}/plots/comparison.json")["panels"]
    chosen = next(each for each in panel["series"] if each["name"] == "Chosen")
    marked = panel["y"]["levels"][int(chosen["y"][0])]
    assert marked == server.get(f"/models/{job['model']}")["regressor"] != best
