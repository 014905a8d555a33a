"""What is particular to MLflow's call and to the Open Inference Protocol."""

from importlib.metadata import version

import numpy as np
import pytest
import tritonclient.http as triton
from pytest import approx
from tritonclient.utils import InferenceServerException, np_to_triton_dtype


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        yield client


@pytest.mark.parametrize(
    "body",
    [
        '{"dataframe_split": {"data": [[3, 7]]}}',
        '{"dataframe_split": {"columns": [0, 1], "data": [[3, 7]]}}',
        '{"instances": [{"b": 7, "a": 3}], "params": {}}',
        '{"inputs": [3, 7]}',
        '{"inputs": {"a": 3, "b": 7}}',
        '{"dataframe_records": [{"a": NaN, "b": 6.3}]}',
    ],
)
def test_mlflow_forms(server, plane, body):
    reply = server.http.post("/models/serving-plane:1/invocations", content=body)
    assert reply.json() == {"predictions": [approx(77)]}


@pytest.mark.parametrize(
    "body",
    [
        "{}",
        "[[3, 7]]",
        '{"inputs": [[3, 7]], "instances": [[3, 7]]}',
        '{"inputs": [[3]]}',
        '{"dataframe_records": {"a": 3, "b": 7}}',
        '{"inputs": [[3, Infinity]]}',
        '{"inputs": [[NaN, 1e999]]}',
        '{"dataframe_split": {"data": [[3, 7]], "other": 1}}',
    ],
)
def test_mlflow_errors(server, plane, body):
    reply = server.http.post(f"/models/{plane}/invocations", content=body)
    assert (reply.status_code, reply.json()["error_code"]) == (400, "BAD_REQUEST")
    assert reply.json()["message"]


def test_health_and_metadata(client, plane):
    assert client.is_server_live() and client.is_server_ready()
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.is_model_ready("serving-plane", "1")
    assert not client.is_model_ready("serving-plane", "2")
    inputs = client.get_model_metadata("serving-plane@latest")["inputs"]
    assert inputs == [{"name": name, "datatype": "FP64", "shape": [-1]} for name in "ab"]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int16", "uint8"])
def test_one_tensor_holds_the_features_in_order(client, plane, dtype, binary):
    rows = np.random.default_rng(0).integers(1, 9, (6000, 2)).astype(dtype)
    tensor = triton.InferInput("input-0", rows.shape, np_to_triton_dtype(rows.dtype))
    tensor.set_data_from_numpy(rows, binary_data=binary)
    result = client.infer("serving-plane", [tensor], model_version="1", request_id="mine")
    np.testing.assert_allclose(result.as_numpy("prediction"), 1 + rows @ [2.0, 10.0])
    assert (result.get_response()["id"], result.get_response()["model_version"]) == ("mine", "1")


def test_the_client_raises_our_message(client, plane):
    tensor = triton.InferInput("rows", [1, 2], "FP64")
    tensor.set_data_from_numpy(np.array([[1, np.inf]]))
    with pytest.raises(InferenceServerException, match="'rows' is infinite"):
        client.infer(plane, [tensor])


@pytest.mark.parametrize(
    ("tensor", "named"),
    [
        ({"shape": [2, 2], "data": [1, 2, 3]}, "has 3 values"),
        ({"shape": [2, 2], "data": [[1], [2, 3, 4]]}, "does not fit the shape"),
        ({"shape": [1, 3], "data": [1, 2, 3]}, "[rows, 2]"),
        ({"shape": [1, 2], "data": [1, True]}, "'b'"),
        ({"shape": [1, 2], "parameters": {"binary_data_size": 16}}, "has 0 values"),
        ({"shape": [1, 2]}, "'data'"),
    ],
)
def test_bad_tensors(server, plane, tensor, named):
    body = {"inputs": [{"name": "rows", "datatype": "FP64"} | tensor]}
    reply = server.http.post(f"/v2/models/{plane}/infer", json=body)
    assert reply.status_code == 400
    assert named in reply.json()["error"]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("compression", ["gzip", "deflate"])
def test_compressed_tensors_of_many_chunks(client, plane, compression, binary):
    rows = np.random.default_rng(0).integers(1, 9, (300_000, 2))
    inputs = [
        triton.InferInput("b", [len(rows)], "FP32"),
        triton.InferInput("a", [len(rows)], "INT64"),
    ]
    inputs[0].set_data_from_numpy(rows[:, 1].astype("float32"), binary_data=binary)
    inputs[1].set_data_from_numpy(rows[:, 0].copy(), binary_data=True)
    result = client.infer(
        plane,
        inputs,
        outputs=[triton.InferRequestedOutput("prediction", binary_data=binary)],
        request_compression_algorithm=compression,
        response_compression_algorithm=compression,
    )
    np.testing.assert_allclose(result.as_numpy("prediction"), 1 + rows @ [2.0, 10.0])


def test_mlflows_version_and_health(server, plane):
    assert server.http.get(f"/models/{plane}/version").text == version("fitline")
    assert server.get(f"/models/{plane}/health") == server.get(f"/models/{plane}/ping")
    assert server.http.get("/models/serving-none/version").status_code == 404


def test_long_columns_are_read_in_chunks(server, plane):
    a = np.random.default_rng(0).uniform(1, 9, 500_000)
    body = {"inputs": {"b": [7] * len(a), "a": a.tolist()}}
    reply = server.http.post(f"/models/{plane}/invocations", json=body)
    np.testing.assert_allclose(reply.json()["predictions"], 71 + 2 * a)


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/predict", {"model": "m", "data": [], "columns": ["a"] * 60_000}, "50000 items"),
        ("/predict", dict.fromkeys(map(str, range(60_000)), 1), "50,000 keys"),
        ("/v2/models/serving-plane/infer", {"inputs": [{}] * 60_000}, "'inputs.0.name'"),
    ],
    ids=["columns", "keys", "inputs"],
)
def test_an_endless_list_of_names_is_not_checked_to_its_end(server, plane, path, body, named):
    detail = server.http.post(path, json=body).json()["detail"]
    assert named in detail and "inputs.1" not in detail


def test_a_bad_header_is_refused_as_the_protocol_does(server, plane):
    headers = {"Inference-Header-Content-Length": "long"}
    reply = server.http.post(f"/v2/models/{plane}/infer", json={}, headers=headers)
    assert reply.status_code == 400
    assert "Inference-Header-Content-Length" in reply.json()["error"]
