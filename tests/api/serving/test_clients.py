"""Clients that stall, leave, or send far more than they seem to. The others must not notice."""

import gzip
import http.client
import io
import json
import select
import socket
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import polars as pl
import psutil
import pytest
from benchmarks.harness import Server, noisy_table, wait_until
from pytest import approx

from fitline.api.spool import MEMORY_BYTES

MB = 2**20
ROWS = [{"a": 3, "b": 7}]


def beside(server, **settings):
    """One more API process on the same store."""
    env = {name: value for name, value in server.env.items() if name == "FITLINE_DATABASE_URL"}
    env |= {f"FITLINE_{name.upper()}": str(value) for name, value in settings.items()}
    return Server(server.home, "--no-worker", env=env)


@pytest.fixture(scope="module")
def impatient(server):
    with beside(server, client_timeout_s=1, max_predict_bytes=8 * MB) as running:
        yield running


@pytest.fixture(scope="module")
def patient(server):
    with beside(server, client_timeout_s=600, max_pending_bytes=3 * MEMORY_BYTES) as running:
        yield running


@pytest.fixture
def connect():
    with ExitStack() as links:

        def send(server, path=None, body=b"", missing=0):
            link = links.enter_context(socket.create_connection(("127.0.0.1", server.port), 60))
            if path:
                head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\n"
                link.sendall(f"{head}Content-Length: {len(body) + missing}\r\n\r\n".encode())
                link.sendall(body)
            return link

        yield send


def reply_on(link):
    reply = http.client.HTTPResponse(link)
    reply.begin()
    return reply


def resident(server):
    return psutil.Process(server.process.pid).memory_info().rss


def dropped(server, code):
    lines = server.logged("client_dropped")
    return sum((line["pid"], line["code"]) == (server.process.pid, code) for line in lines)


@pytest.mark.parametrize("path", ["/predict", "/datasets", "/jobs", "/v2/models/{}/infer"])
def test_a_body_that_stalls_gets_a_408(impatient, connect, plane, path):
    reply = reply_on(connect(impatient, path.format(plane), b" " * 100_000, missing=1))
    assert (reply.status, json.load(reply)["code"]) == (408, "request_timeout")
    wait_until(lambda: not list((impatient.home / "scratch").glob("*")))


def test_a_trickle_of_headers_is_a_stall_and_endless_headers_are_refused(impatient, connect):
    link = connect(impatient)
    link.sendall(b"POST /predict HTTP/1.1\r\nX-Slow: ")
    before = dropped(impatient, "request_timeout")
    with pytest.raises(ConnectionError):
        for _ in range(300):
            link.sendall(b"a")
            time.sleep(0.1)
    assert dropped(impatient, "request_timeout") == before + 1
    start = b"POST /predict HTTP/1.1\r\nHost: localhost\r\n"
    for head in (start, start + b"Transfer-Encoding: chunked\r\n\r\n0\r\n"):
        with pytest.raises(ConnectionError):
            connect(impatient).sendall(head + b"X-Long: " + b"a" * 64 * MB)
    assert dropped(impatient, "headers_too_large") == 2


def test_a_slow_body_a_slow_reader_and_an_idle_connection_are_not_stalls(impatient, connect, plane):
    body = json.dumps({"model": plane, "columns": ["a", "b"], "data": [[1 / 3, 7]] * 200_000})
    link = connect(impatient, "/predict", body.encode(), missing=10 * 20_000)
    for _ in range(10):
        time.sleep(0.2)
        link.sendall(b" " * 20_000)
    reply, text = reply_on(link), b""
    while piece := reply.read(400_000):
        text += piece
        time.sleep(0.2)
    assert json.loads(text)["predictions"] == approx([71 + 2 / 3] * 200_000)
    time.sleep(2)
    link.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert reply_on(link).status == 200


def test_unread_replies_are_dropped(impatient, connect, plane):
    rows = json.dumps([[0.123456789, 7]] * 400_000)
    bodies = {
        "/predict": f'{{"model": "{plane}", "columns": ["a", "b"], "data": {rows}}}',
        f"/models/{plane}/invocations": f'{{"inputs": {rows}}}',
    }
    links = [connect(impatient, path, body.encode()) for path, body in bodies.items()]
    wait_until(lambda: dropped(impatient, "reply_unread") == 2)
    for link in links:
        with pytest.raises((ConnectionError, http.client.IncompleteRead)):
            reply_on(link).read()
    assert all(line["pid"] != impatient.process.pid for line in impatient.logged("request_raised"))


def test_stalled_bodies_hold_little_memory_and_give_way_to_others(patient, connect, plane):
    patient.predict(plane, ROWS)
    before, body = resident(patient), b" " * 40 * MB
    links = [connect(patient, path, body, missing=1) for path in ["/predict"] * 8 + ["/datasets"]]
    assert resident(patient) - before < MEMORY_BYTES + 60 * MB
    assert dropped(patient, "request_timeout") == 0

    # With the budget nearly spent and the memory gone, others pass through the disk, and past it.
    assert patient.predict(plane, ROWS)["predictions"] == approx([77])
    assert patient.predict(plane, ROWS * 30_000)["predictions"] == approx([77] * 30_000)
    large = json.dumps({"model": plane, "rows": ROWS}).encode() + body
    links.append(connect(patient, "/predict", body, missing=1))
    assert json.load(reply_on(connect(patient, "/predict", large)))["predictions"] == approx([77])
    assert reply_on(links[0]).status == 408


def test_explanations_hold_up_no_other_work_and_stop_when_their_callers_go(
    server, patient, connect, plane
):
    table = noisy_table(1000)
    request = {"regressor": "random_forest", "params": {"n_estimators": 30}, "cv": {"folds": 2}}
    model = server.train(server.upload(table), "y", **request)["id"]
    rows = table.drop("y").to_dicts()
    patient.predict(model, rows[:1], explain=True)
    body = json.dumps({"model": model, "rows": rows, "explain": True}).encode()
    process = psutil.Process(patient.process.pid)
    started = process.cpu_times().user
    links = [connect(patient, "/predict", body) for _ in range(6)]
    wait_until(lambda: process.cpu_times().user > started + 0.3)

    dataset = patient.upload(table.head(20))
    patient.submit(dataset, "y", regressor="mean")
    assert patient.http.post(
        f"/predict?model={plane}", content="a,b\n" + "3,7\n" * 10**6
    ).is_success
    assert patient.predict(model, rows[:1], explain=True)["explanations"]
    assert not select.select(links, [], [], 0)[0], "those waited for the explanations"

    def abandoned():
        return sum(line["status"] == 499 for line in patient.logged("request"))

    before, started = abandoned(), process.cpu_times().user
    for link in links:
        link.close()
    wait_until(lambda: abandoned() >= before + 6)
    assert process.cpu_times().user - started < 3, "each would take about 30 s of it"


@pytest.mark.parametrize("accept", ["application/json", "text/csv", "stream", "file"])
def test_a_reply_in_many_chunks_is_whole_and_in_order(server, plane, accept):
    rows = np.random.default_rng(0).uniform(1, 9, (600_000, 2))
    rows[[300_000, 550_000], 0] = 1000
    pl.DataFrame(rows, ["a", "b"]).write_ipc(file := io.BytesIO())
    media_type = accept if "/" in accept else f"application/vnd.apache.arrow.{accept}"
    file.seek(0)
    reply = server.http.post(
        f"/predict?model={plane}&interval=0.5", content=file, headers={"Accept": media_type}
    )
    if accept == "application/json":
        columns = reply.json()
        predictions, (warning,) = columns["predictions"], columns["warnings"]
    else:
        read = {"text/csv": pl.read_csv, "stream": pl.read_ipc_stream, "file": pl.read_ipc}[accept]
        columns = read(reply.content)
        predictions, (warning,) = (
            columns["prediction"],
            json.loads(reply.headers["Fitline-Warnings"]),
        )
    np.testing.assert_allclose([predictions, columns["lower"]], [1 + rows @ [2, 10]] * 2)
    assert "row 300000" in warning["detail"]


def test_a_bad_row_in_a_later_chunk_is_refused_by_its_number(server, plane, refused):
    body = {"model": plane, "columns": ["a", "b"], "data": [[1.25, 2.5]] * 500_000 + [[1, "x"]]}
    refused(server.http.post("/predict", json=body), 422, "500000", "'x'")


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("GZIP", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
        ("UTF-8", bytes),
    ],
)
def test_every_kind_of_body_may_be_compressed(server, plane, encoding, pack):
    def post(path, text):
        headers = {"Content-Encoding": encoding}
        reply = server.http.post(path, content=pack(text.encode()), headers=headers)
        return reply.raise_for_status().json()

    rows = json.dumps({"model": plane, "rows": ROWS * 200_000})
    assert post("/predict", rows)["predictions"][-1] == approx(77)
    assert post(f"/predict?model={plane}", "a,b\n3,7\n")["predictions"] == approx([77])
    dataset = post("/datasets", "a,b\n3,7\n4,8\n")["id"]
    assert post(f"/models/{plane}/batches", json.dumps({"dataset": dataset}))["kind"] == "batch"


@pytest.mark.parametrize(
    ("path", "encoding", "body", "status", "words"),
    [
        ("/predict", "gzip", gzip.compress(b" " * 9 * MB), 413, "8,388,608 bytes"),
        ("/jobs", "deflate", zlib.compress(b" " * 2 * MB), 413, "1,048,576 bytes"),
        ("/datasets", "gzip", gzip.compress(b"1\n" * MB) * 500, 413, "inflates"),
        ("/predict", "gzip", gzip.compress(b"{}")[:-4], 422, "whole gzip"),
        ("/jobs", "gzip", b"{}", 422, "whole gzip"),
        ("/predict", "br", b"{}", 415, "gzip or deflate"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_compressed_bodies_that_are_refused(
    impatient, refused, path, encoding, body, status, words
):
    reply = impatient.http.post(path, content=body, headers={"Content-Encoding": encoding})
    refused(reply, status, words)


def test_a_busy_service_refuses_large_bodies_and_every_ending_frees_its_share(
    server, connect, plane, refused
):
    def body(last_row):
        rows = [[1 / 3, 7]] * 100_000 + [last_row]
        return json.dumps({"model": plane, "columns": ["a", "b"], "data": rows}).encode()

    with beside(server, max_pending_bytes=1) as tight, ThreadPoolExecutor(1) as pool:
        link = connect(tight, "/predict", b" " * 200_000, missing=MB)
        asking = pool.submit(tight.http.post, "/predict", content=body([3, 7]))
        while not asking.done():
            link.sendall(b" " * 20_000)
            assert tight.predict(plane, ROWS)["predictions"] == approx([77])
            time.sleep(0.25)
        assert refused(asking.result(), 503) == "service_busy"

        link.close()
        connect(tight, "/datasets", b"a\n" * MB, missing=1).close()
        refused(tight.http.post("/predict", content=body([3, "x"])), 422)
        refused(
            tight.http.post(
                f"/predict?model={plane}", content="a,b\n" + "3,7\n" * MB + "1e308,1e308\n"
            ),
            422,
        )
        with connect(tight, "/predict", body([3, 7])) as link:
            assert reply_on(link).status == 200
        # With this budget, one byte that was not given back would refuse it.
        assert tight.http.post("/predict", content=body([3, 7])).is_success
