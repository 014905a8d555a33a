"""Real disks that fill up, go away or turn read-only, and files that go while they are read."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from benchmarks.harness import Command, Server, noisy_table, wait_until

TABLE = noisy_table(200)
CSV = TABLE.write_csv()
ROWS = TABLE.head(3).to_dicts()


@pytest.fixture
def mount():
    """Runs `mount` with these arguments, of which the last is the folder."""
    folders = set()

    def run(*args):
        args[-1].mkdir(exist_ok=True)
        if not shutil.which("mount") or subprocess.run(["mount", *args]).returncode:
            pytest.skip("mounting a disk takes root on Linux")
        folders.add(args[-1])

    yield run
    for folder in folders:
        subprocess.run(["umount", "--lazy", folder])


def fill(path):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def test_a_full_disk_is_not_ready_and_lets_its_users_free_it(
    tmp_path, mount, start_server, refused
):
    mount("-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path)
    server = start_server(home=tmp_path)
    dataset, *spare = (server.upload(TABLE) for _ in range(8))
    model, unwanted = (server.train(dataset, "y", regressor="linear", name="m") for _ in range(2))
    server.http.put("/models/m:2/aliases/staging")
    answer = server.predict(model["id"], ROWS)
    endless = {"regressor": "svr", "params": {"C": 1e6, "epsilon": 0, "gamma": 0.02}}
    job = server.submit(server.upload(noisy_table(4000)), "y", **endless)

    fill(filler := tmp_path / "filler")
    assert refused(server.http.post("/datasets", content=CSV), 507) == "disk_full"
    assert refused(server.http.get("/health/ready"), 503) == "disk_full"
    assert server.predict(model["id"], ROWS) == answer
    assert server.http.post(f"/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    paths = ["/models/m/aliases/staging", f"/models/{unwanted['id']}", f"/jobs/{job['id']}"]
    for path in (*paths, *(f"/datasets/{id_}" for id_ in spare[1:])):
        fill(filler)
        assert server.http.delete(path).status_code == 204, path

    server.stop()
    server.cli("migrate")  # The last to close the database removes its log, which needs room anew.
    fill(filler)
    server.start(until="/health/live")
    assert server.http.delete(f"/datasets/{spare[0]}").status_code == 204

    # There is room now to accept a job, but not for its forest.
    filler.write_bytes(bytes(filler.stat().st_size - 2**16))
    job = server.submit(dataset, "y", regressor="random_forest", params={"n_estimators": 150})
    wait_until(lambda: server.logged("job_put_off"))
    filler.unlink()
    assert server.finish(job, 60)["status"] == "succeeded"
    assert server.http.get("/health/ready").is_success
    wait_until(lambda: len(list(tmp_path.glob(f"files/*/{job['id']}/*"))) == 2, 10)


def test_a_disk_that_is_unmounted_or_read_only_takes_nothing(
    tmp_path, mount, start_server, refused
):
    disk, point, home = tmp_path / "disk", tmp_path / "point", tmp_path / "home"
    disk.mkdir()
    mount("--bind", disk, point)
    server = start_server("--no-worker", home=home, env={"FITLINE_STORAGE_URL": str(point / "f")})
    rows = f"/datasets/{server.upload(TABLE)}/rows"

    def check_refusals(*words):
        for reply in (server.http.post("/datasets", content=CSV), server.http.get("/health")):
            assert refused(reply, 503, *words) == "storage_unavailable"

    subprocess.run(["umount", point], check=True)
    check_refusals("Mount its disk")
    refused(server.http.get(rows), 503, "Mount its disk")
    assert server.cli("migrate").returncode == 0
    assert not list(point.iterdir())

    mount("--bind", "--read-only", disk, point)
    check_refusals("storage", "Read-only")
    assert server.get(rows)["items"]

    mount("-o", "remount,bind,rw", point)
    assert server.upload(TABLE) and server.get("/health")
    mount("--bind", "--read-only", home / "scratch", home / "scratch")
    check_refusals("'scratch'", "Read-only")


@pytest.mark.parametrize(("command", "home"), [("serve", "."), ("worker", "new"), ("migrate", ".")])
def test_a_read_only_home_is_one_line(tmp_path, mount, command, home):
    idle = Command(tmp_path, command, env={"FITLINE_HOME": str(tmp_path / home)})
    mount("--bind", "--read-only", tmp_path, tmp_path)
    run = idle.cli(command)
    [line] = run.stderr.splitlines()
    assert run.returncode == 1 and "Read-only" in line and "FITLINE_HOME" in line


def test_a_download_that_races_a_delete_is_whole_or_not_found(server):
    dataset = server.upload(TABLE)

    def race(path, deleted):
        whole = server.http.get(path).raise_for_status().content

        def read_until_gone():
            while (reply := server.http.get(path)).is_success:
                assert reply.content == whole
            return reply.status_code

        with ThreadPoolExecutor(4) as threads:
            readers = [threads.submit(read_until_gone) for _ in range(4)]
            server.http.delete(deleted).raise_for_status()
            assert {reader.result() for reader in readers} == {404}

    for format_ in ("csv", "parquet") * 2:
        model = f"/models/{server.train(dataset, 'y', regressor='linear')['id']}"
        batch = server.http.post(f"{model}/batches?wait=60", json={"dataset": dataset}).json()
        race(f"/jobs/{batch['id']}/output?format={format_}", f"/jobs/{batch['id']}")
        race(f"{model}/download", model)
    race(f"/datasets/{dataset}/rows", f"/datasets/{dataset}")


def test_a_download_can_be_resumed_from_any_process(server, houses_model):
    path = f"/models/{houses_model['id']}/download"
    whole = server.http.get(path)
    env = {name: value for name, value in server.env.items() if name == "FITLINE_DATABASE_URL"}
    with Server(server.home, "--no-worker", env=env) as other:
        resume = {"Range": "bytes=100-", "If-Range": whole.headers["etag"]}
        rest = other.http.get(path, headers=resume)
    assert (rest.status_code, rest.content) == (206, whole.content[100:])
    assert not list((server.home / "scratch").iterdir())
