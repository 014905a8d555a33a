"""The API under a memory cap, with all of these at once, and a small upload every 0.2 s.

- A gzip of 50 million rows, under 100 KiB, at /predict and at /datasets.
- A hundred clients that stall near the end of a 60 MiB body.
- Six explanations of 1,000 rows, whose clients leave.

The harder run adds gzips of about the most rows that the limits let in, and ten clients that never
read a reply of 2 million predictions.

A cgroup needs privileges, so the cap is kept from here: the API is killed if its resident memory
passes it. The peak is the kernel's own figure, which misses no spike.
"""

import gzip
import http.client
import json
import socket
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks.harness import Server, noisy_table, print_table, running_server

CAP_BYTES = 1_500_000_000
STALLED, STALLED_BYTES = 100, 60 * 2**20
UNREAD, EXPLANATIONS = 10, 6
LEAVE_AFTER_S, MAX_S = 3, 120
PAST_LIMIT_ROWS, WITHIN_LIMIT_ROWS = 50_000_000, 5_000_000


def connect(server: Server, path: str, body: bytes, missing: int = 0) -> socket.socket:
    link = socket.create_connection(("127.0.0.1", server.port), MAX_S)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body) + missing}"
    with suppress(ConnectionError):  # The service may refuse the body before its end.
        link.sendall(f"{head}\r\n\r\n".encode())
        link.sendall(body)
    return link


def ask(server: Server, path: str, body: bytes, missing: int = 0) -> str:
    """The reply's status, once all of it has been read."""
    with connect(server, path, body, missing) as link, http.client.HTTPResponse(link) as reply:
        try:
            reply.begin()
            while reply.read(2**20):
                pass
        except ConnectionError:
            return "closed"
        return str(reply.status)


def timed(server: Server, path: str, body: bytes) -> str:
    started = time.perf_counter()
    return f"{ask(server, path, body)} in {time.perf_counter() - started:.1f} s"


def leave(server: Server, body: bytes) -> None:
    with connect(server, "/predict", body):
        time.sleep(LEAVE_AFTER_S)


def measure(server: Server, is_harder: bool) -> Iterator[tuple[str, object]]:
    table = noisy_table(2000)
    dataset = server.upload(table)
    forest = server.train(dataset, "y", regressor="random_forest", params={}, cv={"folds": 2})["id"]
    line = server.train(dataset, "y", regressor="linear", features=["x0"])["id"]
    rows = table.head(1000).drop("y").to_dicts()
    explain = json.dumps({"model": forest, "rows": rows, "explain": True}).encode()
    small, stalled = table.head(20).write_csv().encode(), b" " * STALLED_BYTES
    predict, long_reply = f"/predict?model={line}", b"x0\n" + b"1\n" * 2_000_000
    counts = [PAST_LIMIT_ROWS, WITHIN_LIMIT_ROWS] if is_harder else [PAST_LIMIT_ROWS]
    gzips = {count: gzip.compress(b"x0\n" + b"1\n" * count) for count in counts}

    api = psutil.Process(server.process.pid)
    yield "Resident before", f"{api.memory_info().rss / 1e6:.0f} MB"
    with ExitStack() as links, ThreadPoolExecutor(STALLED + 30) as pool:
        left = [pool.submit(leave, server, explain) for _ in range(EXPLANATIONS)]
        stalls = [pool.submit(ask, server, "/predict", stalled, 1) for _ in range(STALLED)]
        for _ in range(UNREAD if is_harder else 0):
            links.enter_context(pool.submit(connect, server, predict, long_reply).result())
        packed = {
            f"A {len(body) // 1024} KiB gzip of {count:,} rows at {path.partition('?')[0]}": (
                pool.submit(timed, server, path, body)
            )
            for count, body in gzips.items()
            for path in (predict, "/datasets")
        }
        seconds, deadline = [], time.monotonic() + MAX_S
        while not all(each.done() for each in (*left, *stalls, *packed.values())):
            if peak_bytes(api) > CAP_BYTES:
                api.kill()
                raise MemoryError("The API passed the cap.")
            started = time.perf_counter()
            assert ask(server, "/datasets", small) == "201" and time.monotonic() < deadline
            seconds.append(time.perf_counter() - started)
            time.sleep(0.2)
    yield from ((what, reply.result()) for what, reply in packed.items())
    yield "Stalled clients' replies", dict(Counter(each.result() for each in stalls))
    yield (
        f"A 20-row upload meanwhile, {len(seconds)} times",
        f"median {statistics.median(seconds):.3f} s, slowest {max(seconds):.2f} s",
    )
    yield "Peak resident", f"{peak_bytes(api) / 1e6:.0f} MB"
    yield "CPU afterwards", f"{api.cpu_percent(interval=1):.0f}%"


def peak_bytes(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def main() -> None:
    for title, is_harder in ((f"Under a cap of {CAP_BYTES / 1e9} GB", False), ("Harder", True)):
        with running_server() as server:
            print_table([title, "Result"], measure(server, is_harder))
        print()


if __name__ == "__main__":
    main()
