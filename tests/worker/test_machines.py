"""Replicas that share only Postgres and S3, and fits that are spread by Dask."""

from contextlib import ExitStack

from benchmarks.harness import Server, noisy_table, wait_until
from benchmarks.services import Dask

TABLE = noisy_table(2000)
ROWS = TABLE.head(5).to_dicts()
SEARCH = {
    "regressor": "random_forest",
    "params": {"n_estimators": 30},
    "search": {"min_samples_leaf": [2, 4, 6, 8]},
}


def test_replicas_share_postgres_and_s3_and_outlive_an_outage_of_each(
    postgres, s3, tmp_path, refused
):
    with ExitStack() as running:
        env = s3.env | {"FITLINE_DATABASE_URL": postgres.new_database()}
        one = running.enter_context(Server(tmp_path / "one", env=env))
        other = running.enter_context(Server(tmp_path / "other", "--no-worker", env=env))

        dataset = other.upload(TABLE)
        other.train(dataset, "y", regressor="ridge", name="shared")
        answer = one.predict("shared", ROWS)
        assert other.predict("shared", ROWS) == answer
        assert len(s3.keys()) == 4

        job = other.submit(dataset, "y", **SEARCH, name="shared")
        wait_until(lambda: other.get(f"/jobs/{job['id']}")["status"] == "running")
        postgres.stop()
        try:
            assert refused(one.http.get("/models"), 503) == "database_unavailable"
            refused(one.http.get("/health"), 503)
            assert one.get("/health/live") == {"status": "ok"}
            assert one.predict("shared", ROWS) == answer
        finally:
            postgres.start()
        model = other.finish(job, 60)["model"]
        # It answers from what it last knew until it has reached the database again.
        wait_until(lambda: one.predict("shared", ROWS)["model"] == model, 5)
        answer = one.predict("shared", ROWS)
        assert one.http.delete("/models/shared:1").status_code == 204
        assert len(s3.keys()) == 4

        s3.stop()
        assert (
            refused(one.http.post("/datasets", content="x\n1\n2\n"), 503) == "storage_unavailable"
        )
        refused(one.http.get("/health"), 503)
        assert one.predict("shared", ROWS) == answer


def test_a_cluster_gives_the_local_results_even_if_a_node_is_killed(server, start_server):
    def results(server, job):
        assert job["status"] == "succeeded", job["error"]
        tried = server.get(f"/jobs/{job['id']}/candidates")["items"]
        return tried, server.predict(job["model"], ROWS)["predictions"]

    def fits_by_node():
        return dask.client.run(lambda dask_worker: dask_worker.state.executed_count).values()

    local = results(server, server.run_job(server.upload(TABLE), "y", **SEARCH))
    with Dask(nodes=2) as dask:
        spread = start_server(env={"FITLINE_SCHEDULER_URL": dask.url})
        job = spread.submit(spread.upload(TABLE), "y", **SEARCH)
        wait_until(lambda: min(fits_by_node()) >= 2)
        tables = [
            [key for key in keys if key.startswith("Data-")]
            for keys in dask.client.has_what().values()
        ]
        dask.nodes[0].kill()
        assert len(tables[0]) == 1 and tables[1] == tables[0]
        assert spread.get(f"/jobs/{job['id']}")["status"] == "running"
        assert results(spread, spread.finish(job, 120)) == local
