"""Kill the API, the worker or a fit at random moments, then check every job that was accepted."""

import argparse
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.harness import Server, Worker, noisy_table, print_table, wait_until
from benchmarks.services import Postgres

LEAF_SIZES = [2, 3, 5, 8]
REQUEST = {
    "target": "y",
    "regressor": "random_forest",
    "params": {"n_estimators": 35},
    "search": {"min_samples_leaf": LEAF_SIZES},
}
FILES_A_MODEL = 2


@dataclass
class Tally:
    kills: dict[str, int]
    jobs: int
    resumed: int
    lost: int
    """Failed, stuck or forgotten."""
    stored_twice: int
    wrong: int
    """With other candidates or predictions than an undisturbed job's."""
    stray_files: int


def fault_run(home: Path, env: dict[str, str], jobs: int, kills: int, seed: int) -> Tally:
    chance = random.Random(seed)
    env = env | {"FITLINE_LEASE_S": "1.5"}
    with (
        Server(home, "--no-worker", env=env) as api,
        Worker(home, env=env) as worker,
        ThreadPoolExecutor(1) as client,
    ):
        table = noisy_table(2000)
        request = REQUEST | {"dataset": api.upload(table)}
        started = time.monotonic()
        calm = api.run_job(**request)
        job_s = time.monotonic() - started

        victims = [("api", "worker", "fit")[turn % 3] for turn in range(kills)]
        chance.shuffle(victims)
        accepted = []
        for number in range(jobs):
            accepted.append(client.submit(_insist, api, request | {"name": "faults"}, number))
            for victim in victims[number::jobs]:
                # Many kills come at once, while the job is being accepted and claimed.
                time.sleep(job_s * chance.random() ** 2)
                _kill(victim, api, worker)
        ended = [_end_of(api, each.result()) for each in accepted]

        def facts(job: Any) -> Any:
            tried = api.get(f"/jobs/{job['id']}/candidates")["items"]
            answer = api.predict(job["model"], table.head(20).to_dicts())
            return [(each["params"], each["loss"]) for each in tried], answer["predictions"]

        expected = facts(calm)
        succeeded = [job for job in ended if job["status"] == "succeeded"]
        models = api.get("/models", limit=1000)["items"]
        files = len(list((home / "files").rglob("*.joblib")))
        return Tally(
            kills=dict(Counter(victims)),
            jobs=len(api.get("/jobs", limit=1000)["items"]) - 1,
            resumed=sum(job["attempt"] > 1 for job in ended),
            lost=jobs - len(succeeded),
            stored_twice=len(models) - 1 - len(succeeded),
            wrong=sum(facts(job) != expected for job in succeeded),
            stray_files=files - FILES_A_MODEL * len(models),
        )


def _insist(api: Server, request: dict[str, Any], number: int) -> Any:
    """Send a job as a careful client does: again and again, under one idempotency key."""

    def send() -> Any:
        with suppress(httpx.TransportError):
            headers = {"Idempotency-Key": f"job-{number}"}
            return api.http.post("/jobs", json=request, headers=headers).raise_for_status().json()

    return wait_until(send, timeout_s=300, every_s=0.1)


def _kill(victim: str, api: Server, worker: Worker) -> None:
    if victim == "fit":
        with suppress(psutil.NoSuchProcess):
            wait_until(worker.fits)[0].kill()
        return
    command = api if victim == "api" else worker
    command.process.kill()
    command.process.wait()
    command.start()


def _end_of(api: Server, job: Any) -> Any:
    try:
        return api.finish(job, timeout_s=180)
    except TimeoutError:
        return api.get(f"/jobs/{job['id']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=50)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tallies = {}
    with Postgres() as postgres:
        databases = {"SQLite": {}, "Postgres": {"FITLINE_DATABASE_URL": postgres.new_database()}}
        for name, env in databases.items():
            with tempfile.TemporaryDirectory() as home:
                tallies[name] = fault_run(Path(home), env, **vars(options))
    print_table(
        ["Database", "Kills", "Jobs", "Resumed", "Lost", "Stored twice", "Wrong", "Stray files"],
        [(name, *astuple(tally)) for name, tally in tallies.items()],
    )
    if any(each.lost or each.stored_twice or each.wrong for each in tallies.values()):
        raise SystemExit("Some jobs came to harm.")


if __name__ == "__main__":
    main()
