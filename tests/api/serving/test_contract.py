"""Every way of asking gives the numbers of the downloaded scikit-learn pipeline."""

import io
import json
from datetime import datetime

import joblib
import numpy as np
import onnxruntime
import polars as pl
import pytest
import tritonclient.http as triton

REQUESTS = {
    "ridge": {"params": {"alpha": 1}, "transforms": {"price": "log", "size, [m2]": "box_cox"}},
    "polynomial": {"params": {"degree": 2}},
    "random_forest": {"params": {"n_estimators": 10}},
    "gradient_boosting": {"params": {"n_estimators": 20}},
    "xgboost": {"params": {"n_estimators": 20}},
    "adaboost": {"params": {"n_estimators": 10}},
    "svr": {"params": {"kernel": "rbf"}},
    "gaussian_process": {"params": {"kernel": "constant * matern + white"}},
    "knn": {"params": {"n_neighbors": 4}},
    "neural_network": {"params": {"max_iter": 20}},
    "auto": {"time_budget_s": 3},
}
WAYS = {}


def way(ask):
    WAYS[ask.__name__] = ask
    return ask


def cells(frame):
    return json.loads(json.dumps(frame.to_dict(as_series=False), default=datetime.isoformat))


def lists(frame):
    return [list(row) for row in zip(*cells(frame).values(), strict=True)]


def records(frame):
    return [dict(zip(frame.columns, row, strict=True)) for row in lists(frame)]


def post(server, path, **request):
    response = server.http.post(path, **request)
    assert response.is_success, response.text
    return response


def written(frame, method):
    getattr(frame, method)(file := io.BytesIO())
    return file.getvalue()


def as_arrays(frame, dates_as_days):
    """Columns for protocols with no null: a missing value is NaN, or an empty text."""
    arrays = {}
    for name, values in cells(frame).items():
        if frame.schema[name] == pl.Datetime and dates_as_days:
            arrays[name] = frame[name].alias("").dt.epoch("s").to_numpy() / 86_400
        elif frame.schema[name] in (pl.String, pl.Datetime):
            arrays[name] = np.array([value or "" for value in values], dtype=object)
        else:
            arrays[name] = np.array(values, dtype=float)
    return arrays


@way
def json_rows(server, model, frame):
    return server.predict(model, records(frame))["predictions"]


@way
def json_lists(server, model, frame):
    frame = pl.DataFrame(frame.get_columns()[::-1])
    body = {"model": model, "columns": frame.columns, "data": lists(frame)}
    return post(server, "/predict", json=body).json()["predictions"]


@way
def csv(server, model, frame):
    files, headers = {"file": frame.write_csv()}, {"Accept": "text/csv"}
    reply = post(server, f"/predict?model={model}", files=files, headers=headers)
    return pl.read_csv(reply.content)["prediction"]


@way
def arrow(server, model, frame):
    body, headers = (
        written(frame, "write_ipc_stream"),
        {"Accept": "application/vnd.apache.arrow.stream"},
    )
    reply = post(server, f"/predict?model={model}", content=body, headers=headers)
    return pl.read_ipc_stream(reply.content)["prediction"]


@way
def parquet(server, model, frame):
    body = written(frame, "write_parquet")
    return post(server, f"/predict?model={model}", content=body).json()["predictions"]


def invoke(server, model, **request):
    return post(server, f"/models/{model}/invocations", **request).json()["predictions"]


@way
def mlflow_split(server, model, frame):
    split = {"columns": frame.columns, "index": list(range(len(frame))), "data": lists(frame)}
    return invoke(server, model, json={"dataframe_split": split})


@way
def mlflow_records(server, model, frame):
    return invoke(server, model, json={"dataframe_records": records(frame)})


@way
def mlflow_instances(server, model, frame):
    return invoke(server, model, json={"instances": lists(frame)})


@way
def mlflow_columns(server, model, frame):
    return invoke(server, model, json={"inputs": cells(frame)})


@way
def mlflow_csv(server, model, frame):
    return invoke(server, model, content=frame.write_csv(), headers={"Content-Type": "text/csv"})


def infer(server, model, frame, binary):
    inputs = []
    for name, array in as_arrays(frame, dates_as_days=False).items():
        inputs.append(
            triton.InferInput(name, array.shape, "BYTES" if array.dtype == object else "FP64")
        )
        inputs[-1].set_data_from_numpy(array, binary_data=binary)
    outputs = [triton.InferRequestedOutput("prediction", binary_data=binary)]
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        return client.infer(model, inputs, outputs=outputs).as_numpy("prediction")


@way
def triton_binary(server, model, frame):
    return infer(server, model, frame, binary=True)


@way
def triton_json(server, model, frame):
    return infer(server, model, frame, binary=False)


@way
def batch(server, model, frame):
    body = {"dataset": server.upload(frame)}
    job = server.finish(post(server, f"/models/{model}/batches?wait=60", json=body).json())
    assert job["status"] == "succeeded", job["error"]
    return pl.read_csv(server.http.get(f"/jobs/{job['id']}/output").content)["prediction"]


def download(server, model, format):
    return server.http.get(f"/models/{model}/download", params={"format": format})


def from_pipeline(server, model, frame):
    return joblib.load(io.BytesIO(download(server, model, "joblib").content)).predict(frame)


def new_rows(make_table, rows):
    return make_table(rows, seed=1)[:, :-1]


# 9,000 rows are parsed, predicted and written in pieces, off the event loop.
@pytest.mark.parametrize("rows", [1, 9000])
@pytest.mark.parametrize("name", WAYS)
def test_every_way_of_asking(server, mixed_model, make_table, name, rows):
    frame = new_rows(make_table, rows)
    expected = from_pipeline(server, mixed_model, frame)
    np.testing.assert_allclose(WAYS[name](server, mixed_model, frame), expected, rtol=1e-9)


@pytest.mark.parametrize("regressor", REQUESTS)
def test_every_form_when_served_alone_together_and_as_onnx(server, mixed, make_table, regressor):
    request = {"regressor": regressor, "cv": {"folds": 2}} | REQUESTS[regressor]
    model, frame = server.train(mixed, "price", **request)["id"], new_rows(make_table, 70)
    served = json_rows(server, model, frame)
    np.testing.assert_allclose(served, from_pipeline(server, model, frame), rtol=1e-9)
    np.testing.assert_allclose(json_rows(server, model, frame[5:6]), served[5:6], rtol=1e-9)

    exported = download(server, model, "onnx")
    assert exported.is_success, exported.text
    feed = {name: each[:, None] for name, each in as_arrays(frame, dates_as_days=True).items()}
    (ran,) = onnxruntime.InferenceSession(exported.content).run(["prediction"], feed)
    # XGBoost adds its trees up in single precision, and the graph in double.
    np.testing.assert_allclose(ran[:, 0], served, rtol=1e-5 if regressor == "xgboost" else 1e-9)


def test_bounds_are_the_same_by_every_protocol(server, mixed_model, make_table):
    frame = new_rows(make_table, 30)
    reply = server.predict(mixed_model, records(frame), interval=0.8)
    expected = {
        "prediction": reply["predictions"],
        "lower": reply["lower"],
        "upper": reply["upper"],
    }
    assert np.all(np.less(reply["lower"], reply["upper"]))

    path, accept = f"/predict?model={mixed_model}&interval=0.8", "application/vnd.apache.arrow.file"
    table = post(server, path, content=frame.write_csv(), headers={"Accept": accept}).content
    objects = invoke(
        server, mixed_model, json={"inputs": cells(frame), "params": {"interval": 0.8}}
    )
    inputs = [
        {"name": name, "shape": [30, 1], "datatype": "BYTES", "data": values}
        for name, values in cells(frame).items()
    ]
    body = {"inputs": inputs, "parameters": {"interval": 0.8}}
    outputs = post(server, f"/v2/models/{mixed_model}/infer", json=body).json()["outputs"]
    assert pl.read_ipc(table).to_dict(as_series=False) == expected
    assert pl.DataFrame(objects).to_dict(as_series=False) == expected
    assert {each["name"]: each["data"] for each in outputs} == expected
