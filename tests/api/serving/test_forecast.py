"""/forecast, and what else users see of a model that forecasts."""

import io
import json
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from examples import make_tables
from pytest import approx

from fitline.client import Client

SALES, PLAN = make_tables.sales(), make_tables.promotions()
NORTH = [{"store": "north"}]


def records(frame):
    return json.loads(frame.write_json())


@pytest.fixture(scope="module")
def demand(server):
    forecast = {"time": "week", "series": ["store"], "horizon": 8, "known": ["promotion"]}
    return server.train(server.upload(SALES), "units", forecast=forecast)


@pytest.fixture
def ask(server, demand):
    def post(accept="*/*", **request):
        body = {"model": demand["id"], "future": records(PLAN)} | request
        return server.http.post("/forecast", json=body, headers={"Accept": accept})

    return post


def test_every_route_and_format_gives_the_same_numbers(server, demand, ask):
    options = {"interval": 0.8, "quantiles": [0.9]}
    rows = ask(**options).json()["rows"]
    assert list(rows[0]) == ["store", "week", "prediction", "lower", "upper", "quantiles"]
    assert len(rows) == 5 * 8 and all(row["quantiles"] == {"0.9": row["upper"]} for row in rows)
    expected = [[row[name] for name in ("prediction", "lower", "upper", "upper")] for row in rows]

    plan = PLAN.filter(pl.col("week") < PLAN["week"].max())
    predicted = server.predict(demand["id"], records(plan), **options)
    assert predicted["upper"] == approx([row["upper"] for row in rows], rel=1e-12)
    asked = {"dataset": server.upload(plan), "keep": ["store", "week"], **options}
    job = server.finish(server.http.post(f"/models/{demand['id']}/batches", json=asked).json())
    as_arrow = pl.read_ipc_stream(ask("application/vnd.apache.arrow.stream", **options).content)
    assert as_arrow[:, :2].equals(plan[:, :2])
    for frame in (
        as_arrow,
        pl.read_csv(ask("text/csv", **options).content),
        pl.read_csv(server.http.get(f"/jobs/{job['id']}/output").content),
    ):
        assert frame.columns == ["store", "week", "prediction", "lower", "upper", "quantile_0.9"]
        np.testing.assert_allclose(frame[:, 2:].to_numpy(), expected, rtol=1e-12)


def test_files_roll_a_forecast_on_and_start_a_series_as_json_does(server, demand, ask):
    def as_new(frame):
        return frame.filter(store="north").with_columns(store=pl.lit("=new"))

    week = pl.DataFrame(
        {"store": "north", "week": date(2025, 12, 29), "promotion": False, "units": 555}
    )
    history, future = pl.concat([as_new(SALES), week]), pl.concat([PLAN, as_new(PLAN)])
    series = [{"store": "=new"}, *NORTH]
    rows = ask(series=series, history=records(history), future=records(future)).json()["rows"]
    assert [row["week"] for row in rows[::8]] == ["2025-12-29", "2026-01-05"]
    before = ask(series=NORTH).json()["rows"]
    assert [row["prediction"] for row in rows[:8]] == approx([row["prediction"] for row in before])

    history.write_parquet(parquet := io.BytesIO())
    files = {"series": "store\n=new\nnorth\n", "future": future.write_csv(separator=";")}
    reply = server.http.post(
        "/forecast",
        params={"model": demand["id"]},
        files=files | {"history": parquet},
        headers={"Accept": "text/csv"},
    )
    frame = pl.read_csv(reply.content)
    assert frame["store"][0] == "'=new"
    assert frame["prediction"].to_list() == approx([row["prediction"] for row in rows])


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"future": None}, ["'promotion'", "'airport'", "2025-12-29"]),
        ({"series": [{"store": "nort"}]}, ["'nort'", "history"]),
        ({"series": ["north"]}, ["series: row 0", "object"]),
        ({"history": {"store": "north"}}, ["'history' must be a list"]),
        ({"history": NORTH}, ["history", "'week'"]),
        ({"quantiles": [1]}, ["less than 1"]),
    ],
)
def test_bad_requests_say_what_to_do(ask, refused, request_, words):
    refused(ask(**request_), 422, *words)


def test_quantiles_of_a_lone_series_of_rare_sales_need_no_body(server):
    days = np.datetime64("2024-01-01") + np.arange(120)
    table = pl.DataFrame({"day": days, "sold": np.random.default_rng(0).poisson(0.4, 120)})
    model = server.train(server.upload(table), "sold", forecast={"time": "day", "horizon": 3})
    reply = server.http.post("/forecast", params={"model": model["id"], "quantile": [0.1, 0.95]})
    low, high = zip(*(row["quantiles"].values() for row in reply.json()["rows"]), strict=True)
    assert low == (0, 0, 0) and min(high) >= 1


def test_other_models_and_bare_files_are_refused(server, demand, ask, plane, refused):
    assert refused(ask(model=plane), 422, "/predict") == "not_a_forecast"
    assert refused(server.http.get(f"/models/{plane}/series"), 422) == "not_a_forecast"
    refused(server.http.get(f"/models/{plane}/plots/forecast.svg"), 404, "'residuals'")
    bare = server.http.post(f"/forecast?model={demand['id']}", content=PLAN.write_csv())
    refused(bare, 422, "-F future=@")


def test_series_are_listed_worst_first_in_pages(server, demand):
    first = server.get(f"/models/{demand['id']}/series", limit=3)
    last = server.get(f"/models/{demand['id']}/series", cursor=first["next"])
    items = first["items"] + last["items"]
    assert last["next"] is None
    assert sorted(each["series"]["store"] for each in items) == list(make_tables.STORES)
    assert np.all(np.diff([each["mase"] for each in items]) <= 0)
    mae = np.average([each["mae"] for each in items], weights=[each["rows"] for each in items])
    assert mae == approx(demand["metrics"]["backtest"]["mae"])


def test_the_pictures_draw_the_tables_and_the_forecasts_numbers(server, demand, ask):
    def drawn(kind, **query):
        (panel,) = server.get(f"/models/{demand['id']}/plots/{kind}.json", **query)["panels"]
        return {each["name"]: each for each in panel["series"]}

    lines = drawn("forecast", series="north", interval=0.8)
    future = records(PLAN.with_columns(promotion=False))
    rows = ask(series=NORTH, future=future, interval=0.8).json()["rows"]
    assert lines["Actual"]["y"] == SALES.filter(store="north")["units"].to_list()
    assert lines["Backtest"]["x"] == lines["Actual"]["x"][-8:]
    assert lines["Forecast"]["y"] == approx([row["prediction"] for row in rows])
    assert lines["80% interval"]["high"][1:] == approx([row["upper"] for row in rows])
    by_step = demand["metrics"]["seasonal_naive"]["by_step"]
    assert drawn("error_by_step")["Seasonal naive"]["y"] == [each["mase"] for each in by_step]


def test_the_page_and_the_report_speak_of_backtests(server, demand):
    for path in (f"/ui/models/{demand['id']}", f"/models/{demand['id']}/report"):
        page = server.http.get(path).text
        assert "Expect forecasts of units, up to 8 steps ahead" in page
        assert f"{demand['metrics']['backtest']['mae']:.3g} on average" in page
        assert "harbour" in page.partition("Worst series")[2]


def test_the_client_forecasts_into_the_callers_kind_of_frame(server, demand, ask):
    expected = [row["prediction"] for row in ask(series=NORTH).json()["rows"]]
    with Client(server.url) as client:
        model = client.model(demand["id"])
        for future, kind in ((pd.DataFrame(records(PLAN)), pd), (PLAN.to_dicts(), pl)):
            frame = model.forecast(future=future, series=NORTH, history=[])
            assert isinstance(frame, kind.DataFrame) and list(frame["prediction"]) == expected
        assert len(model.series()) == 5
