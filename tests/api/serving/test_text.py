"""A model that reads text, by every way in and out."""

import io
import json
import subprocess

import joblib
import numpy as np
import polars as pl
import pytest
from tests.learning.jobs import listings
from tests.test_manual import blocks

ROWS = [
    {"area": 30, "text": "Sunny flat. "},
    {"area": 30, "text": "A DAMP flat"},
    {"area": 30, "text": None},
    {"area": 30, "text": ""},
    {"area": 30, "text": "日当たり良好 🙂"},
    {"area": 30, "text": 12},
]
TABLE = pl.DataFrame(ROWS, infer_schema_length=None)


@pytest.fixture(scope="module")
def model(server):
    return server.train(server.upload(listings(600).write_csv()), "y", time_budget_s=8)


@pytest.fixture(scope="module")
def post(server, model):
    def post(**body):
        reply = server.http.post("/predict", json={"model": model["id"], **body})
        return reply.raise_for_status().json()

    return post


def test_auto_needs_only_the_text_that_helps(model, post):
    assert [(f["name"], f["type"]) for f in model["features"]] == [
        ("area", "number"),
        ("text", "text"),
    ]
    reply = post(rows=ROWS, interval=0.9)
    sunny, damp, missing, empty, *_ = reply["predictions"]
    assert sunny > damp + 15
    assert missing == empty
    assert reply["warnings"] == []


def test_every_way_in_gives_the_same(server, model, post):
    ref, http = model["id"], server.http
    tensors = [
        {"name": "area", "datatype": "FP64", "shape": [6], "data": [30] * 6},
        {
            "name": "text",
            "datatype": "BYTES",
            "shape": [6],
            "data": TABLE["text"].fill_null("").to_list(),
        },
    ]
    pipeline = joblib.load(io.BytesIO(http.get(f"/models/{ref}/download").content))
    others = [
        post(columns=["text", "area"], data=TABLE.select("text", "area").rows())["predictions"],
        post(rows=ROWS * 3000)["predictions"][-6:],
        http.post(f"/predict?model={ref}", content=TABLE.write_csv()).json()["predictions"],
        http.post(
            f"/models/{ref}/invocations", json={"inputs": TABLE.to_dict(as_series=False)}
        ).json()["predictions"],
        http.post(f"/v2/models/{ref}/infer", json={"inputs": tensors}).json()["outputs"][0]["data"],
        pipeline.predict(TABLE),
    ]
    for predictions in others:
        np.testing.assert_allclose(predictions, post(rows=ROWS)["predictions"], rtol=1e-6)


def test_a_huge_cell_is_cut_short(post):
    (warning,) = post(rows=[ROWS[0], {"area": 30, "text": "sunny " * 10**5}])["warnings"]
    assert (warning["code"], warning["column"]) == ("text_cut_short", "text")
    assert "row 1" in warning["detail"]


def test_a_list_is_not_text(server, model, refused):
    body = {"model": model["id"], "rows": [ROWS[0], {"area": 30, "text": ["sunny"]}]}
    refused(server.http.post("/predict", json=body), 422, "'text'", "row 1")


def test_an_explanation_names_the_words(post):
    text = listings(50, seed=1).filter(pl.col("text").str.contains(" sunny.* damp"))["text"][0]
    strangers = " ".join(a + b for a in "klmnopqrst" for b in "klmnopqrst")
    rows = [{"area": 30, "text": each} for each in (text, f"{strangers} {text}", None)]
    reply = post(rows=rows, explain=True)
    for prediction, each in zip(reply["predictions"], reply["explanations"], strict=True):
        assert each["base"] + sum(each["contributions"].values()) == pytest.approx(prediction)
    short, long, missing = (each["words"]["text"] for each in reply["explanations"])
    for words in short, long:
        assert set(list(words)[:2]) == {"sunny", "damp"}
        assert words["sunny"] > 5 > -5 > words["damp"]
    assert missing == {}
    without = post(rows=[{"area": 30, "text": text.replace("sunny", "     ")}])["predictions"][0]
    assert short["sunny"] == pytest.approx(reply["predictions"][0] - without)


def test_importance_and_dependence_treat_it_as_one_column(server, model):
    path = f"/models/{model['id']}"
    items = server.http.get(f"{path}/importance").json()["items"]
    assert [item["feature"] for item in items] == ["text", "area"]
    found = server.http.get(f"{path}/dependence", params={"feature": "text"}).json()
    assert set(found["values"]) <= set(listings(600)["text"])
    assert "sunny" in found["values"][np.argmax(found["average"])].lower()
    assert "damp" in found["values"][np.argmin(found["average"])].lower()


@pytest.mark.parametrize("chart", ["fit.svg", "fit.svg?feature=text", "dependence.svg"])
def test_it_is_drawn(server, model, chart):
    reply = server.http.get(f"/models/{model['id']}/plots/{chart}")
    assert reply.headers["content-type"].startswith("image/"), reply.text


def test_the_form_takes_text(server, model):
    path = f"/ui/models/{model['id']}"
    page = server.http.post(path, data={"f0": "30", "f1": "<b>sunny</b>"}).text
    assert "&lt;b&gt;sunny&lt;/b&gt;</textarea>" in page
    assert "<bdi>sunny</bdi> ↑" in page


def test_onnx_refuses_it_by_name(server, model, refused):
    reply = server.http.get(f"/models/{model['id']}/download", params={"format": "onnx"})
    assert refused(reply, 422, "'text'", "joblib") == "cannot_export"


def test_the_manuals_example_runs(server, tmp_path):
    rentals = listings().select("area", listing="text", rent=10 * pl.col("y"))
    rentals.write_csv(tmp_path / "rentals.csv")
    script = blocks("text.md", "sh")[0].replace(":8000", f":{server.port}")
    command = ["bash", "-euo", "pipefail", "-c", f"({script}) | jq --slurp"]
    _, reply = json.loads(subprocess.check_output(command, cwd=tmp_path))
    words = reply["explanations"][0]["words"]["listing"]
    assert words["sunny"] > 100 > -100 > words["damp"]
