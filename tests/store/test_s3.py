"""A real S3 server, behind a proxy that fails now and then, and allows one prefix only."""

from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import pytest
from s3fs import S3FileSystem

from fitline.errors import Problem
from fitline.store import datasets
from fitline.store.errors import Unavailable
from fitline.store.migrate import migrate
from fitline.store.sweep import sweep_orphans
from fitline.tables.options import ReadOptions

PREFIX = "team/a"


class Proxy(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        address = urlsplit(self.path)
        [listed] = parse_qs(address.query).get("prefix", [""])
        if self.server.faults:
            return self.refuse(*self.server.faults.pop())
        if not f"{address.path.rstrip('/')}/{listed}".startswith(f"/fitline/{PREFIX}/"):
            return self.refuse(403, "AccessDenied")
        with closing(HTTPConnection(self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            if reply.status == 404 and self.server.hides_missing_keys:
                return self.refuse(403, "AccessDenied")
            return self.answer(reply.status, reply.read(), dict(reply.getheaders()))

    do_GET = do_HEAD = do_PUT = do_DELETE = relay

    def refuse(self, status, code):
        self.answer(status, f"<Error><Code>{code}</Code></Error>".encode(), {})

    def answer(self, status, body, headers):
        self.send_response_only(status)
        headers.pop("Transfer-Encoding", None)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)


@pytest.fixture
def proxy(s3, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.upstream = urlsplit(s3.env["AWS_ENDPOINT_URL"]).netloc
        server.faults, server.hides_missing_keys = [], False
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        own = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}
        for name, value in (s3.env | own).items():
            monkeypatch.setenv(name, value)
        S3FileSystem.clear_instance_cache()
        yield server
        server.shutdown()


@pytest.fixture
def machine(proxy, new_store, tmp_path):
    """Gives the store as a machine with a home of its own sees it."""

    def open_store(name):
        store = new_store(
            home=tmp_path / name,
            database_url=f"sqlite:///{tmp_path}/shared.db",
            storage_url=f"s3://fitline/{PREFIX}",
        )
        migrate(store)
        return store

    return open_store


@pytest.fixture
def upload(tmp_path):
    (path := tmp_path / "table.csv").write_text("x,y\n1,2\n3,4\n")
    return lambda store: datasets.create(store, path, None, ReadOptions())


def test_a_user_with_one_prefix_is_ready_and_can_sweep(proxy, machine, upload):
    proxy.hides_missing_keys = True
    (store := machine("one")).check()
    dataset = upload(store)
    store.files.put("job_gone", "txt", lambda path: path.write_text("content"))
    assert (sweep_orphans(store, "job_with_no_files"), sweep_orphans(store)) == (0, 1)
    assert store.files.written_at().keys() == {dataset.file.key}


def test_a_passing_fault_is_retried_and_a_lasting_one_is_an_outage(proxy, machine, upload):
    (store := machine("one")).check()
    proxy.faults += [(500, "InternalError")]
    dataset = upload(store)
    proxy.faults += [(503, "ServiceUnavailable")]
    assert datasets.load(machine("other"), dataset).frame["y"].to_list() == [2, 4]
    assert not proxy.faults
    proxy.faults += [(500, "InternalError")] * 100
    with pytest.raises(Unavailable):
        upload(store)


@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_missing_object_is_no_outage(s3, proxy, machine, upload, is_hidden):
    proxy.hides_missing_keys = is_hidden
    dataset = upload(machine("one"))
    s3.client.delete_object(Bucket="fitline", Key=f"{PREFIX}/{dataset.file.key}")
    with pytest.raises(Problem) as raised:
        datasets.load(machine("other"), dataset)
    assert (type(raised.value), raised.value.code) == (Problem, "file_missing")
