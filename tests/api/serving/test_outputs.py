"""Quantiles and kept columns at /predict."""

import io
import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from pytest import approx

CSV, ARROW = {"Accept": "text/csv"}, {"Accept": "application/vnd.apache.arrow.stream"}
ROWS = "id,a,b,price,note\n007,3,7,1.50,=1+1\n12345678901234567890,1.0,2,NA,\n"


def post(server, model, content, headers=CSV, **query):
    return server.http.post(
        "/predict", params={"model": model, **query}, content=content, headers=headers
    )


def as_parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("rows", [3, 9000])
def test_every_way_to_ask_gives_the_same_quantiles(server, mixed_model, make_table, rows):
    table, levels = make_table(rows, seed=3), [0.9, 0.1, 0.5]
    records = json.loads(table.write_json())
    reply = server.predict(mixed_model, records, interval=0.8, quantiles=levels)
    assert list(reply["quantiles"]) == ["0.9", "0.1", "0.5"]
    assert reply["quantiles"]["0.1"] == reply["lower"]
    assert reply["quantiles"]["0.9"] == reply["upper"]

    file, asked = as_parquet(table), {"dataset": server.upload(table), "quantiles": levels}
    job = server.finish(server.http.post(f"/models/{mixed_model}/batches", json=asked).json())
    for frame in (
        pl.read_csv(post(server, mixed_model, file, quantile=levels).content),
        pl.read_ipc_stream(post(server, mixed_model, file, ARROW, quantile=levels).content),
        pl.read_csv(server.http.get(f"/jobs/{job['id']}/output").content),
    ):
        assert frame.columns == ["prediction", "quantile_0.9", "quantile_0.1", "quantile_0.5"]
        np.testing.assert_allclose(frame[:, 1:].to_numpy().T, list(reply["quantiles"].values()))


@pytest.mark.parametrize(
    ("levels", "words"),
    [([0], "greater than 0"), ([0.5, 1], "less than 1"), ([0.5] * 100, "99"), ([1e-4], "has 250")],
)
def test_levels_that_cannot_be_given_are_refused(
    server, mixed_model, make_table, refused, levels, words
):
    table = make_table(1, seed=0)
    asked = {"model": mixed_model, "rows": json.loads(table.write_json()), "quantiles": levels}
    refused(server.http.post("/predict", json=asked), 422, "quantile", words)
    refused(post(server, mixed_model, as_parquet(table), quantile=levels), 422, "quantile", words)


def test_kept_cells_come_back_as_they_were_sent(server, plane):
    lines = post(server, plane, ROWS, keep="*").text.splitlines()
    assert [line.rpartition(",")[0] for line in lines] == ROWS.replace("=", "'=").splitlines()

    frame = pl.read_ipc_stream(post(server, plane, ROWS, ARROW, keep=["Note", "id"]).content)
    assert frame.rows() == [("=1+1", "007", approx(77)), (None, "12345678901234567890", approx(23))]


def test_a_typed_file_keeps_its_types_over_several_chunks(server, plane, refused):
    count = 270_000
    at = pl.Series([datetime(2025, 1, 1)]).dt.replace_time_zone("Europe/Paris")
    table = pl.DataFrame({"^id$": np.arange(count), "a": np.arange(count), "b": 0})
    table = table.with_columns(at=at.first(), tags=pl.lit(["x"]))
    file = as_parquet(table.with_columns(at=pl.col("at").dt.convert_time_zone("Europe/Paris")))

    frame = pl.read_ipc_stream(post(server, plane, file, ARROW, keep=["^id$", "tags"]).content)
    assert frame.dtypes == [pl.Int64, pl.List(pl.String), pl.Float64]
    np.testing.assert_allclose(frame["prediction"], 1 + 2 * frame["^id$"], atol=1e-4)
    assert "\n2025-01-01T00:00:00+01:00," in post(server, plane, file, keep="at").text
    refused(post(server, plane, file, keep="tags"), 422, "'tags'", "Arrow")


def test_what_cannot_be_kept_is_refused(server, plane, refused):
    refused(post(server, plane, ROWS, keep="notes"), 422, "Did you mean 'note'")
    refused(post(server, plane, ROWS, {}, keep="id"), 422, "Accept: text/csv")
    clashing = ROWS.replace("note", "lower")
    refused(post(server, plane, clashing, keep="*", interval=0.9), 422, "'lower' of its own")
    assert post(server, plane, clashing, keep="*").status_code == 200
