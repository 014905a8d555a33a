import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import mean_absolute_error, r2_score


def post(server, model, dataset, **request):
    return server.http.post(
        f"/models/{model}/batches?wait=60", json={"dataset": dataset, **request}
    )


def test_a_batch_of_several_chunks_keeps_ids_and_reports_metrics_and_drift(
    server, mixed_model, make_table
):
    table = make_table(70_000, seed=2).with_columns(
        colour=pl.lit("red"),
        price=pl.when(pl.int_range(pl.len()) > 9).then("price"),
        id=pl.format("=A{}", pl.int_range(pl.len())),
    )
    job = server.finish(
        post(server, mixed_model, server.upload(table), keep=["id"], interval=0.9).json()
    )
    assert job["status"] == "succeeded", job["error"]
    assert job["progress"] == {"done": 70_000, "total": 70_000}

    path = f"/jobs/{job['id']}/output"
    output = pl.read_parquet(server.http.get(path, params={"format": "parquet"}).content)
    assert output.columns == ["id", "prediction", "lower", "upper"]
    assert output["id"].equals(table["id"])
    as_csv = pl.read_csv(server.http.get(path).content)
    assert as_csv["id"][-1] == "'=A69999"
    np.testing.assert_array_equal(as_csv["upper"], output["upper"])

    metrics, known = job["result"]["metrics"], (table["price"][10:], output["prediction"][10:])
    assert metrics["rows"] == 69_990
    assert (metrics["r2"], metrics["mae"]) == approx(
        (r2_score(*known), mean_absolute_error(*known))
    )
    moved = [each["column"] for each in job["result"]["drift"] if each["level"] != "none"]
    assert (
        moved
        == [each["column"] for each in job["warnings"] if each["code"] == "drift"]
        == ["colour"]
    )


def test_a_dataset_without_the_target_has_no_metrics(server, plane):
    job = server.finish(post(server, plane, server.upload("b,a\n7,3\n2,\n")).json())
    assert job["result"]["metrics"] is None
    output = pl.read_csv(server.http.get(f"/jobs/{job['id']}/output").content)
    assert output["prediction"].to_list() == approx([77, 34])


@pytest.mark.parametrize(
    ("text", "keep", "named"),
    [
        ("a,c\n1,2\n3,4\n", [], "no column 'b'"),
        ("a,b,code\n1,2,3\n3,4,5\n", ["cod"], "Did you mean 'code'"),
        ("a,b,prediction\n1,2,3\n3,4,5\n", ["*"], "of its own"),
    ],
)
def test_what_cannot_work_is_refused_at_once(server, plane, text, keep, named):
    reply = post(server, plane, server.upload(text), keep=keep)
    assert reply.status_code == 422
    assert named in reply.json()["detail"]


def test_a_bad_cell_fails_the_job_and_leaves_no_output(server, plane):
    job = server.finish(post(server, plane, server.upload("a,b\n1,2\n1e308,1e308\n")).json())
    assert "row 1" in job["error"]["detail"]
    assert server.http.get(f"/jobs/{job['id']}/output").status_code == 409
