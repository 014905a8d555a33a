"""Loading a loopback server with wrk."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from typing import Any

CONNECTIONS = 8
SECONDS = 2
SERVER_CORE, CLIENT_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))

SCRIPT = """
wrk.method, wrk.body = "POST", [==[%s]==]
wrk.headers["Content-Type"] = "application/json"

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failed)
end
"""


@dataclass(frozen=True)
class Load:
    per_second: float
    p99_ms: float

    def __str__(self) -> str:
        return f"{self.per_second:,.0f} ({self.p99_ms:.1f})"


def load(url: str, body: Any, key: str | None = None, connections: int = CONNECTIONS) -> Load:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(SCRIPT % json.dumps(body))
        script.flush()
        options = f"-t1 -c{connections} -d{SECONDS}s --timeout 10s -s {script.name}".split()
        options += ["-H", f"Authorization: Bearer {key}"] if key else []
        command = ["taskset", "-c", str(CLIENT_CORE), "wrk", *options, url]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    per_second, p99_ms, failed = map(float, output.splitlines()[-1].split())
    if failed:
        raise RuntimeError(f"{failed:.0f} requests to {url} failed")
    return Load(per_second, p99_ms)
