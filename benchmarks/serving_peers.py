"""MLflow, MLServer and BentoML, each serving a scikit-learn pipeline on loopback.

They live in environments of their own: `$FITLINE_PEERS/{mlflow,mlserver,bentoml}`, which are made
here if they are missing.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx
import joblib

from benchmarks.harness import free_port

ENVIRONMENTS = Path(os.environ.get("FITLINE_PEERS", Path.home() / ".cache" / "fitline-peers"))
NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "BENTOML_DO_NOT_TRACK": "true",
}
START_S = 90

SAVE_FOR_MLFLOW = """
import joblib, mlflow.sklearn
model = joblib.load("model.joblib")
mlflow.sklearn.save_model(model, "saved", pip_requirements=[], serialization_format="cloudpickle")
"""
BENTOML_SERVICE = """
import bentoml, joblib, numpy as np

@bentoml.service(workers=1, logging={"access": {"enabled": False}}, metrics={"enabled": False})
class Model:
    def __init__(self):
        self.model = joblib.load("model.joblib")

    @bentoml.api
    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.model.predict(rows)
"""

Rows = list[list[float]]


@dataclass(frozen=True)
class Peer:
    name: str
    packages: list[str]
    path: str
    prepare: Callable[[Path, Path, int], list[str]]
    """Given its `bin`, a folder that holds the model, and a port, gives the command to run."""
    body: Callable[[Rows], Any]
    predictions: Callable[[Any], list[float]]


def _mlflow(programs: Path, folder: Path, port: int) -> list[str]:
    save = [programs / "python", "-c", SAVE_FOR_MLFLOW]
    subprocess.run(save, cwd=folder, env=os.environ | NO_TELEMETRY, check=True, capture_output=True)
    return f"mlflow models serve -m saved --env-manager local -h 127.0.0.1 -p {port} -w 1".split()


def _mlserver(_: Path, folder: Path, port: int) -> list[str]:
    server = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port()}
    # On one core it is fastest with no pool of workers, logs or metrics.
    server |= {"parallel_workers": 0, "debug": False, "metrics_endpoint": None}
    model = {
        "name": "model",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": "model.joblib"},
    }
    (folder / "settings.json").write_text(json.dumps(server))
    (folder / "model-settings.json").write_text(json.dumps(model))
    return ["mlserver", "start", "."]


def _bentoml(_: Path, folder: Path, port: int) -> list[str]:
    (folder / "service.py").write_text(BENTOML_SERVICE)
    return f"bentoml serve service:Model --host 127.0.0.1 --port {port}".split()


def _tensor(rows: Rows) -> Any:
    shape, cells = [len(rows), len(rows[0])], [cell for row in rows for cell in row]
    return {"inputs": [{"name": "rows", "shape": shape, "datatype": "FP64", "data": cells}]}


MLFLOW = Peer(
    "MLflow",
    ["mlflow"],
    "/invocations",
    _mlflow,
    lambda rows: {"inputs": rows},
    lambda reply: reply["predictions"],
)
MLSERVER = Peer(
    "MLServer",
    ["mlserver", "mlserver-sklearn"],
    "/v2/models/model/infer",
    _mlserver,
    _tensor,
    lambda reply: reply["outputs"][0]["data"],
)
BENTOML = Peer("BentoML", ["bentoml"], "/predict", _bentoml, lambda rows: {"rows": rows}, list)
PEERS = [MLFLOW, MLSERVER, BENTOML]


@contextmanager
def serving(peer: Peer, pipeline: Any, core: int) -> Iterator[str]:
    """The URL to post to, while the peer serves the pipeline on that core."""
    programs, port = _installed(peer), free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        joblib.dump(pipeline, folder / "model.joblib")
        indices = {"PATH": f"{programs}:{os.environ['PATH']}", "BENTOML_HOME": name}
        process = subprocess.Popen(
            ["taskset", "-c", str(core), *peer.prepare(programs, folder, port)],
            cwd=folder,
            env=os.environ | NO_TELEMETRY | indices,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            url = f"http://127.0.0.1:{port}{peer.path}"
            _wait_for(url, peer.body([[0.0] * pipeline.n_features_in_]), process)
            yield url
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _installed(peer: Peer) -> Path:
    programs = ENVIRONMENTS / peer.name.lower() / "bin"
    if not (programs / peer.name.lower()).exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        # The same scikit-learn reads the pipeline, and the same HTTP parser and loop are to hand.
        shared = [f"scikit-learn=={version('scikit-learn')}", "httptools", "uvloop"]
        subprocess.run([programs / "pip", "install", "-q", *peer.packages, *shared], check=True)
    return programs


def _wait_for(url: str, body: Any, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.post(url, json=body, timeout=START_S, trust_env=False).is_success:
                return
        time.sleep(0.2)
    raise RuntimeError(f"{process.args!r} did not start")
