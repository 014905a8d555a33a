import hashlib
import socket

import pytest
from benchmarks.harness import noisy_table, wait_until

pytestmark = pytest.mark.database

CSV = b"code,x,y\n1,1.5,10\n2,,20\n3,4.5,60\n"
FORM = {"content-type": "multipart/form-data; boundary=b"}
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + CSV


def scratch_files(server):
    return list((server.home / "scratch").glob("*"))


def test_a_form_and_a_raw_body_give_the_same_dataset(server):
    csv = noisy_table(60_000).write_csv().encode()
    by_form = server.http.post("/datasets", files={"file": ("my table.csv", csv)})
    raw = server.http.post("/datasets?name=raw", content=iter([csv[:99], csv[99:]])).json()
    assert by_form.status_code == 201
    dataset = server.get(by_form.headers["location"])
    assert (dataset["name"], dataset["rows"], raw["name"]) == ("my table", 60_000, "raw")
    assert dataset["sha256"] == raw["sha256"] == hashlib.sha256(csv).hexdigest()
    assert dataset["columns"] == raw["columns"]


def test_options_override_what_is_inferred(server, refused):
    dataset = server.get(f"/datasets/{server.upload(CSV, type=['code:category'])}")
    assert [column["type"] for column in dataset["columns"]] == ["category", "number", "number"]
    refused(server.http.post("/datasets?type=code:categry", content=CSV), 422, "'category'")
    refused(server.http.post("/datasets?delimeter=;", content=CSV), 422, "delimeter")


def test_rows_come_in_pages(server):
    path = f"/datasets/{server.upload(CSV)}/rows"
    first = server.get(path, limit=2)
    assert [row["x"] for row in first["items"]] == [1.5, None]
    last = server.get(path, cursor=first["next"])
    assert last == {"items": [{"code": 3, "x": 4.5, "y": 60}], "next": None}
    assert server.get(path, cursor=10**14)["items"] == []


def test_columns_named_like_patterns_are_kept(server):
    dataset = server.upload("*,^a.*$,ab\n1,2,3\n4,5,6\n", header=True)
    assert server.get(f"/datasets/{dataset}/rows")["items"][1] == {"*": 4, "^a.*$": 5, "ab": 6}


def test_a_list_is_newest_first_and_undisturbed_by_new_items(server):
    ids = [server.upload(CSV, name="listed") for _ in range(3)]
    first = server.get("/datasets", name="listed", limit=2)
    server.upload(CSV, name="listed")
    second = server.get("/datasets", name="listed", limit=2, cursor=first["next"])
    assert [each["id"] for each in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None


def test_deleting_a_dataset_leaves_its_models_working(server, refused):
    dataset = server.upload("x,y\n" + "".join(f"{x},{45 + 6 * x}\n" for x in range(20)))
    model = server.train(dataset, "y", regressor="linear", features=["x"])
    assert server.http.delete(f"/datasets/{dataset}").status_code == 204
    refused(server.http.get(f"/datasets/{dataset}"), 404, dataset)
    assert not list(server.home.glob(f"files/*/{dataset}"))
    assert server.predict(model["id"], [{"x": 5}])["predictions"] == pytest.approx([75])


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"content": b""}, "file"),
        ({"content": bytes(range(256)) * 50}, ""),
        ({"files": {"table": CSV}}, "'file'"),
        ({"files": [("file", CSV), ("file", CSV)]}, "twice"),
        ({"files": {"file": CSV}, "data": {"decimal": ","}}, "query"),
        ({"content": FILE_PART, "headers": FORM}, "cut short"),
        ({"content": CSV, "headers": FORM}, "multipart"),
    ],
)
def test_a_failed_upload_leaves_nothing_behind(server, refused, request_, words):
    before = set(server.home.glob("files/*/ds_*"))
    refused(server.http.post("/datasets", **request_), 422, words)
    assert set(server.home.glob("files/*/ds_*")) == before
    assert not scratch_files(server)


def test_an_upload_that_breaks_off_leaves_nothing_behind(server):
    with socket.create_connection(("127.0.0.1", server.port)) as line:
        line.sendall(b"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\nx")
        wait_until(lambda: scratch_files(server), 10)
    wait_until(lambda: not scratch_files(server), 10)


def test_an_upload_that_says_it_is_too_large_is_refused_unread(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as line:
        line.sendall(b"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1073741825")
        line.sendall(b"\r\n\r\n")
        assert line.recv(100).startswith(b"HTTP/1.1 413")
