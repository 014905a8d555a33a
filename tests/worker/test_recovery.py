"""What a worker does about signals, long fits and limits. The tests share an API and a worker."""

import signal
import time

import psutil
import pytest
from benchmarks.faults import fault_run
from benchmarks.harness import Server, Worker, noisy_table, wait_until

from fitline.settings import Settings
from fitline.store import jobs
from fitline.store.jobs import NewJob
from fitline.store.store import Store
from fitline.worker.attempt import OVERTIME_S

LIMITS = {
    "FITLINE_LEASE_S": "1",
    "FITLINE_JOB_MEMORY_BYTES": "700MiB",
    "FITLINE_MAX_QUEUED_JOBS": "2",
}
ENDLESS = {"regressor": "svr", "params": {"C": 1e6, "epsilon": 0, "gamma": 0.02}}
SEARCH = {
    "regressor": "random_forest",
    "params": {"n_estimators": 30},
    "search": {"min_samples_leaf": [2, 3, 4, 5, 6, 7]},
}


@pytest.fixture(scope="module")
def api(tmp_path_factory, new_database):
    env = new_database() | LIMITS
    with Server(tmp_path_factory.mktemp("recovery"), "--no-worker", env=env) as server:
        yield server


@pytest.fixture(scope="module")
def worker(api):
    with Worker(api.home, env=api.env) as running:
        yield running


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(noisy_table(4000))


def watch(api, job, check):
    return wait_until(lambda: check(now := api.get(f"/jobs/{job['id']}")) and now)


def store_of(api):
    return Store(Settings(home=api.home, database_url=api.env.get("FITLINE_DATABASE_URL")))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_long_fit_lets_a_short_job_pass_and_dies_when_cancelled(api, worker, dataset, refused):
    long = watch(api, api.submit(dataset, "y", **ENDLESS), lambda job: job["status"] == "running")
    [fit] = worker.fits()
    assert api.run_job(dataset, "y", regressor="linear")["status"] == "succeeded"
    assert api.get(f"/jobs/{long['id']}", wait=0.05)["status"] == "running"
    refused(api.http.delete(f"/datasets/{dataset}"), 409, long["id"])

    assert api.http.post(f"/jobs/{long['id']}/cancel").json()["status"] == "cancelled"
    wait_until(lambda: has_ended(fit), 10)


def test_a_small_default_job_passes_a_long_one_and_one_that_has_passed_it(api, worker, dataset):
    def start(estimated_s):
        request = ENDLESS | {"target": "y"}
        job = jobs.enqueue(store, NewJob("train", request, estimated_s, dataset=dataset))
        return watch(api, {"id": job.id}, lambda now: now["status"] == "running")["id"]

    store = store_of(api)
    long = [start(8 * 3600), start(1800)]
    small = api.submit(api.upload(noisy_table(200, columns=30)), "y")
    watch(api, small, lambda now: now["status"] == "running")
    assert [api.get(f"/jobs/{id_}")["status"] for id_ in long] == ["running"] * 2
    assert {fit.environ()["OMP_WAIT_POLICY"] for fit in worker.fits()} == {"passive"}
    assert {fit.environ()["GOMP_SPINCOUNT"] for fit in worker.fits()} == {"1000"}
    for id_ in (*long, small["id"]):
        jobs.cancel(store, id_)
    store.close()


def test_a_fit_past_its_memory_fails_its_own_job_only(api, worker):
    dataset = api.upload(noisy_table(3000, columns=28))
    job = api.run_job(dataset, "y", regressor="polynomial", params={"degree": 3})
    assert job["error"]["code"] == "memory_limit"
    assert api.run_job(dataset, "y", regressor="linear")["status"] == "succeeded"


def test_a_time_budget_stops_a_fit_that_cannot_be_interrupted(api, worker, dataset):
    job = api.run_job(dataset, "y", **ENDLESS, time_budget_s=0.2)
    assert (job["status"], job["error"]["code"]) == ("failed", "time_limit")

    specs = [{"regressor": "linear"}, ENDLESS]
    job = api.run_job(dataset, "y", compare=specs, time_budget_s=1)
    assert api.get(f"/models/{job['model']}")["regressor"] == "linear"
    assert [notice["code"] for notice in job["warnings"]].count("time_limit") == 1


def test_auto_gives_a_model_however_long_the_machine_keeps_it_waiting(api, worker, dataset):
    api.run_job(dataset, "y", regressor="mean")
    fits = worker.family()[1:]
    for process in fits:
        process.suspend()
    job = watch(api, api.submit(dataset, "y", time_budget_s=0.1), lambda job: job["attempt"])
    time.sleep(0.5 + OVERTIME_S)
    assert api.get(f"/jobs/{job['id']}")["status"] == "running"
    for process in fits:
        process.resume()
    assert api.finish(job)["status"] == "succeeded"


@pytest.mark.database
def test_sigterm_hands_a_job_back_and_a_paused_worker_changes_nothing(
    api, worker, dataset, refused
):
    job = api.submit(dataset, "y", **SEARCH, name="handed")
    wait_until(lambda: api.get(f"/jobs/{job['id']}/candidates")["items"])
    worker.stop()
    assert worker.process.returncode == 0
    waiting = api.get(f"/jobs/{job['id']}")
    assert (waiting["queue_position"], waiting["warnings"][-1]["code"]) == (1, "no_worker")
    assert api.get("/health")["workers"] == 0

    filler = api.submit(dataset, "y", regressor="mean")
    full = api.http.post("/jobs", json=filler["request"])
    assert refused(full, 429) == "queue_full" and int(full.headers["retry-after"]) > 0
    api.http.post(f"/jobs/{filler['id']}/cancel")

    with Worker(api.home, env=api.env) as paused:
        watch(api, job, lambda now: now["attempt"] == 2)
        pause_between_writes(paused, api)
        worker.start()
        done = api.finish(job)
        paused.process.send_signal(signal.SIGCONT)
        wait_until(lambda: job["id"] in [line["job_id"] for line in paused.logged("job_withdrawn")])
    assert (done["status"], done["attempt"]) == ("succeeded", 3)
    assert [model["id"] for model in api.get("/models", job=job["id"])["items"]] == [done["model"]]
    assert len(api.get(f"/jobs/{job['id']}/candidates")["items"]) == 6
    assert len(list(api.home.glob(f"files/*/{job['id']}/*"))) == 2


@pytest.mark.database
def test_auto_resumes_from_its_checkpoints_and_then_drops_them(api, worker, dataset):
    store, job = store_of(api), api.submit(dataset, "y", time_budget_s=8)

    def members():
        return [each for each in jobs.saved_candidates(store, job["id"]) if each.checkpoint]

    wait_until(lambda: len(members()) >= 2)
    worker.stop()
    before = {each.key: each.metrics for each in members()}
    listed = api.get(f"/jobs/{job['id']}/candidates", limit=100)["items"]
    assert before and not any("checkpoint" in each for each in listed)
    worker.start()
    assert api.finish(job)["status"] == "succeeded"
    after = {each.key: each.metrics for each in jobs.saved_candidates(store, job["id"])}
    assert before.items() <= after.items() and not members()
    store.close()


def pause_between_writes(worker, api):
    """SQLite has one writer, so a process that is paused while it writes stops all the others."""
    store = store_of(api)
    with store.db.write():
        worker.process.send_signal(signal.SIGSTOP)
    store.close()


def test_a_fit_dies_with_its_worker(api, worker, dataset):
    job = watch(api, api.submit(dataset, "y", **ENDLESS), lambda job: job["status"] == "running")
    family = worker.family()
    worker.process.kill()
    wait_until(lambda: all(map(has_ended, family)), 10)
    api.http.post(f"/jobs/{job['id']}/cancel")
    worker.start()


@pytest.mark.database
def test_random_kills_lose_nothing(tmp_path, new_database):
    tally = fault_run(tmp_path, new_database(), jobs=3, kills=3, seed=1)
    assert (tally.jobs, tally.lost, tally.stored_twice, tally.wrong) == (3, 0, 0, 0)
