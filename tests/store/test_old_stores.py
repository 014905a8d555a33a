"""What any version has stored opens in this one."""

import json
import tarfile
from pathlib import Path

import pytest
from benchmarks.harness import Server

from fitline.settings import Settings
from fitline.startup import open_store
from fitline.store.errors import Unavailable

ARCHIVES = sorted(Path(__file__).with_name("stores").glob("*.tar.xz"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_an_old_store_lists_and_predicts_as_it_did(archive, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())
    with Server(tmp_path, "--no-worker") as server:
        for name, then in expected["answers"].items():
            now = server.predict(name, expected["rows"], interval=0.5)
            for figure in ("predictions", "lower", "upper"):
                assert now[figure] == pytest.approx(then[figure], rel=1e-6), name
            assert server.get(f"/models/{name}/worst")
        jobs = server.get("/jobs")["items"]
        assert {job["model"] for job in jobs} == {
            each["model"] for each in expected["answers"].values()
        }
        assert server.get(f"/jobs/{jobs[-1]['id']}/candidates")["items"]
        assert len(server.get(f"/datasets/{jobs[0]['dataset']}/rows", limit=100)["items"]) == 60
        assert server.get("/models/linear")["aliases"] == ["production"]


def test_a_released_store_gets_its_marker_only_where_its_files_are(tmp_path):
    with tarfile.open(ARCHIVES[0]) as packed:
        packed.extractall(tmp_path, filter="data")
    files, away = tmp_path / "files", tmp_path / "away"
    files.rename(away)
    files.mkdir()
    store = open_store(Settings(home=tmp_path), with_worker=False)
    with pytest.raises(Unavailable, match="Mount its disk"):
        store.check()
    assert not list(files.iterdir())
    away.replace(files)
    store.check()
    store.close()
