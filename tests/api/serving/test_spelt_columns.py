"""What was decided about a column at upload holds by every way that a model is used."""

import io

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

FIRST_ID = 1541815603606036481
ROWS = [
    {"at": "2024-04-02T10:00:00Z", "start": "06:00", "took": "1:30:00", "dose": "<0.5", "x": 4},
    {"at": "2024-04-02 12:00", "start": "6:00 AM", "took": 5400, "dose": 0.25, "x": 4},
    {"at": "2024-04-02 12:00", "start": "06:00", "took": 5400, "dose": 0.25, "x": -999},
    {"at": "2024-04-02 12:00", "start": "06:00", "took": 5400, "dose": 0.25, "x": None},
]


@pytest.fixture(scope="module")
def dataset(server):
    random, count = np.random.default_rng(0), 300
    at = pd.date_range("2024-03-20", periods=count, freq="2h", tz="Europe/Berlin")
    start, took = random.integers(0, 1440, count), random.integers(0, 100_000, count)
    dose, x = random.uniform(0, 5, count).round(2), random.uniform(0, 10, count).round(2)
    y = 50 + took / 3600 + 4 * np.where(dose < 0.5, 0.25, dose) + 2 * x
    x[:3], y[:6] = -999, -999
    cells = {
        "order_id": FIRST_ID + np.arange(count),
        "at": [each.isoformat() for each in at],
        "start": [f"{each // 60:02}:{each % 60:02}" for each in start],
        "took": [f"{each // 3600}:{each // 60 % 60:02}:{each % 60:02}" for each in took],
        "dose": ["<0.5" if each < 0.5 else str(each) for each in dose],
        "x": x,
        "y": y,
    }
    return server.get(f"/datasets/{server.upload(pl.DataFrame(cells).write_csv())}")


@pytest.fixture(scope="module")
def model(server, dataset):
    return server.train(dataset["id"], "y", regressor="linear", name="serving-spelt")["id"]


def test_the_stored_dataset(server, dataset):
    types = [column["type"] for column in dataset["columns"]]
    assert types == ["number", "datetime", "time", "duration", "number", "number", "number"]
    assert (dataset["columns"][0]["distinct"], dataset["columns"][0]["min"]) == (300, FIRST_ID)
    assert dataset["read_as"]["zones"] == {"at": "Europe/Berlin"}
    assert [each["column"] for each in dataset["warnings"]] == ["x", "y", "dose"]
    row = server.get(f"/datasets/{dataset['id']}/rows")["items"][0]
    assert (row["order_id"], row["at"], row["y"]) == (FIRST_ID, "2024-03-20T00:00:00", None)


def test_every_way_to_predict_agrees(server, model):
    expected = server.predict(model, ROWS)["predictions"]
    assert expected[:2] == approx([50 + 1.5 + 1 + 8] * 2)
    assert expected[2] == approx(expected[3])

    text = pd.DataFrame(ROWS).to_csv(index=False)
    lists = {"model": model, "columns": list(ROWS[0]), "data": [[*row.values()] for row in ROWS]}
    for reply in (
        server.http.post("/predict", json=lists),
        server.http.post(f"/predict?model={model}", files={"file": text}),
    ):
        assert reply.json()["predictions"] == approx(expected)

    request = {"dataset": server.upload(text)}
    job = server.finish(server.http.post(f"/models/{model}/batches?wait=60", json=request).json())
    output = pl.read_csv(server.http.get(f"/jobs/{job['id']}/output").content)
    assert output["prediction"].to_list() == approx(expected)

    pipeline = joblib.load(io.BytesIO(server.http.get(f"/models/{model}/download").content))
    assert pipeline.predict(pd.read_csv(io.StringIO(text))) == approx(expected)


@pytest.mark.parametrize("first", [5000, FIRST_ID, 10**22])
def test_a_batch_keeps_every_digit(server, plane, first):
    ids = list(range(first, first + 3))
    dataset = server.upload("id,a,b\n" + "".join(f"{each},1,2\n" for each in ids))
    request = {"dataset": dataset, "keep": ["id"]}
    job = server.finish(server.http.post(f"/models/{plane}/batches?wait=60", json=request).json())
    path = f"/jobs/{job['id']}/output"
    assert [line.split(",")[0] for line in server.http.get(path).text.split()[1:]] == [
        *map(str, ids)
    ]
    assert (
        pd.read_parquet(io.BytesIO(server.http.get(f"{path}?format=parquet").content))[
            "id"
        ].tolist()
        == ids
    )
    assert [row["id"] for row in server.get(f"/datasets/{dataset}/rows")["items"]] == ids


def test_pages_and_pictures_show_times_and_durations(server, dataset, model):
    assert server.http.get(f"/ui/datasets/{dataset['id']}").status_code == 200
    assert server.http.get(f"/ui/models/{model}").status_code == 200
    for path in (
        f"/datasets/{dataset['id']}/plots/histograms.svg?",
        f"/datasets/{dataset['id']}/plots/scatter.svg?target=took",
        f"/models/{model}/plots/dependence.svg?feature=start",
    ):
        assert "12:00" in server.http.get(path).text, path


def test_the_option_missing(server, plane):
    text = "a,b\n1,unknown\n1,\n0,2\n"
    dataset = server.get(f"/datasets/{server.upload(text, missing=['unknown', '0'])}")
    assert [column["missing"] for column in dataset["columns"]] == [1, 2]
    query = {"model": plane, "missing": ["unknown", "0"]}
    first, second, _ = server.http.post("/predict", params=query, files={"file": text}).json()[
        "predictions"
    ]
    assert first == second
    page = server.http.post("/ui/datasets", data={"missing": "unknown; 0"}, files={"file": text})
    assert page.headers["location"].endswith("?missing=unknown&missing=0")
