import datetime
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from benchmarks.harness import free_port

from fitline.client import Client, FitlineError, FitlineWarning

HOUSES = Path(__file__).parents[2] / "examples" / "houses.csv"


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def plane():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(60, 2)), columns=["a", "b"])
    return frame.assign(y=3 + 2 * frame.a - frame.b + random.normal(size=60))


def test_a_model_predicts_as_least_squares_does_from_any_kind_of_table(client, plane, tmp_path):
    design = np.column_stack([np.ones(60), plane.a, plane.b])
    expected = design @ np.linalg.lstsq(design, plane.y)[0]
    plane.to_csv(path := tmp_path / "plane.csv", index=False)

    model = client.train(plane, target="y", regressor="linear")

    for table in (plane, plane[["b", "a"]], pl.from_pandas(plane), path, str(path)):
        np.testing.assert_allclose(model.predict(table), expected, rtol=1e-9)


def test_a_table_has_quantiles_beside_the_callers_own_cells(client, plane):
    model = client.train(plane, target="y", regressor="linear")
    rows = plane.iloc[[40, 7]].assign(id=pd.array([7, None], "Int64"))

    table = model.predict_table(rows, quantiles=np.array([0.1, 0.9]), keep="id")

    assert list(table.columns) == ["id", "prediction", "quantile_0.1", "quantile_0.9"]
    assert table.id.equals(rows.id)
    assert table["quantile_0.9"].equals(model.predict_interval(rows, 0.8).upper)
    reply = client.predict(model.id, rows, quantiles=[0.1])
    assert reply["quantiles"] == {"0.1": table["quantile_0.1"].tolist()}


def test_intervals_come_in_the_callers_kind_of_frame(client, plane):
    model = client.train(plane, target="y", regressor="linear")
    rows = plane.iloc[[40, 7]]

    bounds = model.predict_interval(rows, 0.8)

    assert list(bounds.index) == [40, 7]
    assert ((bounds.lower < bounds.prediction) & (bounds.prediction < bounds.upper)).all()
    assert model.predict_interval(pl.from_pandas(rows), 0.8).equals(pl.from_pandas(bounds))


def test_a_pandas_frame_keeps_its_types_and_digits(client):
    frame = pd.DataFrame(
        {
            "code": pd.Categorical([10, 20, None]),
            "count": pd.array([1, None, 3], dtype="Int64"),
            "flag": pd.array([True, None, False], dtype="boolean"),
            "at": pd.to_datetime(["2025-03-04 01:00", None, "2025-03-05 01:00"]).tz_localize("CET"),
            "offset": pd.to_datetime(["2025-03-04 01:00+05:30", None, "2025-07-05 01:00+05:30"]),
            "day": [datetime.date(2025, 3, 4), None, datetime.date(2025, 4, 3)],
            "coarse": np.array(["2025-03-04", "NaT", "2025-04-03"], dtype="datetime64[s]"),
            "mixed": [1, "two", None],
            "widened": pd.array([1, 2.5, None], dtype=object),
            "zip": ["01234", "00501", "01234"],
            7: [0.1 + 0.2, np.nan, 1e-300],
        },
        index=pd.Index([5.5, 6.5, 7.5], name="depth"),
    )

    dataset = client.upload(frame)

    rows = client.call("GET", f"/datasets/{dataset['id']}/rows")["items"]
    assert {name: [row[name] for row in rows] for name in rows[0]} == {
        "depth": [5.5, 6.5, 7.5],
        "code": ["10", "20", None],
        "count": [1, None, 3],
        "flag": [True, None, False],
        "at": ["2025-03-04T01:00:00", None, "2025-03-05T01:00:00"],
        "offset": ["2025-03-04T01:00:00", None, "2025-07-05T01:00:00"],
        "day": ["2025-03-04T00:00:00", None, "2025-04-03T00:00:00"],
        "coarse": ["2025-03-04T00:00:00", None, "2025-04-03T00:00:00"],
        "mixed": ["1", "two", None],
        "widened": [1, 2.5, None],
        "zip": ["01234", "00501", "01234"],
        "7": [0.1 + 0.2, None, 1e-300],
    }


def test_a_refusal_has_the_services_words_and_leaves_no_dataset(client, server, plane):
    with pytest.raises(FitlineError) as raised:
        client.train(plane, target="why", read={"name": "client-refused"})

    asked = {"dataset": client.upload(plane)["id"], "target": "why"}
    problem = server.http.post("/jobs", json=asked).json()
    error = raised.value
    assert (str(error), error.code, error.status) == (problem["detail"], problem["code"], 422)
    assert server.get("/datasets", name="client-refused")["items"] == []


def test_warnings_are_shown_once_at_the_callers_line(client, plane):
    with pytest.warns(FitlineWarning, match="same") as caught:
        model = client.train(plane.assign(same=1), target="y", regressor="linear")
    with pytest.warns(FitlineWarning, match="far outside") as more:
        model.predict(pd.DataFrame({"a": [1e6], "b": [0]}))

    assert [each.filename for each in (*caught, *more)] == [__file__] * 2


def test_a_named_model_goes_behind_an_alias(client):
    dataset = client.upload(HOUSES, types={"rooms": "category"})
    model = client.train(dataset, "price", regressor="ridge", search={"alpha": [1e6, 1]}, name="cl")

    model.set_alias("live")

    assert client.model("cl@live").id == model.id
    assert {"name": "rooms", "type": "category"} in model.info["features"]
    assert [each["params"]["alpha"] for each in model.leaderboard()] == [1, 1e6]


def test_a_job_that_fails_raises_its_reason(client, server, plane):
    with pytest.raises(FitlineError) as raised:
        client.train(plane, "y", regressor="gradient_descent", params={"learning_rate": 1000})

    error = server.get("/jobs", status="failed", limit=1)["items"][0]["error"]
    assert (raised.value.code, str(raised.value)) == (error["code"], error["detail"])


def test_a_long_wait_says_why(start_server, plane, monkeypatch):
    monkeypatch.setattr("fitline.client.service.QUIET_WAIT_S", 0)
    with (
        Client(start_server("--no-worker").url) as client,
        warnings.catch_warnings(action="error", category=FitlineWarning),
        pytest.raises(FitlineWarning, match="No worker"),
    ):
        client.train(plane, "y")


def test_no_service_is_a_clear_error():
    with pytest.raises(FitlineError, match="fitline serve"):
        Client(f"http://127.0.0.1:{free_port()}").model("houses")


def test_the_client_imports_nothing_else_of_fitline_and_no_frames():
    code = "import sys, fitline.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert {name.split(".")[1] for name in loaded if name.startswith("fitline.")} == {"client"}
    assert not {"numpy", "pandas", "polars"} & set(loaded)
