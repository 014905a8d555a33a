"""What any version has stored opens in this one."""

import io
import json
import tarfile
from pathlib import Path
from types import SimpleNamespace

import joblib
import polars as pl
import pytest
from benchmarks.harness import Server
from pytest import approx

from fitline.settings import Settings
from fitline.startup import open_store
from fitline.store import models
from fitline.store.errors import Unavailable
from fitline.store.loading import load_predictor
from fitline.store.sweep import sweep_orphans
from fitline.tables.types.conform import conform

ARCHIVES = sorted(Path(__file__).with_name("stores").glob("*.tar.xz"))


def unpacked(archive, home):
    """Gives the rows that were predicted when it was made, and each model's answer."""
    with tarfile.open(archive) as packed:
        packed.extractall(home, filter="data")
    return json.loads((home / "expected.json").read_text())


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name)
def old(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("old")
    expected = unpacked(request.param, home)
    with Server(home) as server:
        yield SimpleNamespace(server=server, home=home, **expected)


def fetched(old, path, **query):
    return old.server.http.get(path, params=query).raise_for_status()


def test_it_lists_what_it_had(old):
    jobs = old.server.get("/jobs", kind="train")["items"]
    assert {job["model"] for job in jobs} == {each["model"] for each in old.answers.values()}
    assert old.server.get(f"/jobs/{jobs[-1]['id']}/candidates")["items"]
    assert len(old.server.get(f"/datasets/{jobs[0]['dataset']}/rows", limit=100)["items"]) == 60
    assert old.server.get("/models/linear")["aliases"] == ["production"]


def test_it_predicts_as_it_did_and_says_why(old):
    for name, then in old.answers.items():
        now = old.server.predict(name, old.rows, interval=0.5, explain=True)
        for field in ("predictions", "lower", "upper"):
            assert now[field] == approx(then[field], rel=1e-9), name
        sums = [each["base"] + sum(each["contributions"].values()) for each in now["explanations"]]
        assert sums == approx(then["predictions"], rel=1e-9), name


def test_it_has_its_importances_and_worst_rows(old):
    dataset = old.server.get("/models/linear")["dataset"]
    rows = old.server.get(f"/datasets/{dataset}/rows", limit=100)["items"]
    for name in old.answers:
        features = {each["name"] for each in old.server.get(f"/models/{name}")["features"]}
        items = old.server.get(f"/models/{name}/importance")["items"]
        assert {item["feature"] for item in items} == features, name
        assert items[0]["importance"] > 0, name
        for worst in old.server.get(f"/models/{name}/worst", limit=3)["items"]:
            assert worst["actual"] == rows[worst["row"]]["price"], name


def test_it_has_every_picture_with_a_learning_curve(old):
    for name in old.answers:
        plots = old.server.get(f"/models/{name}/plots")["items"]
        assert "learning_curve" in [plot["kind"] for plot in plots]
        for plot in plots:
            chart = fetched(old, plot["numbers"]).json()
            assert chart["tree"] or chart["panels"][0]["series"][0]["x"], (name, plot["kind"])


def test_it_has_its_pages_and_reports(old):
    for name, then in old.answers.items():
        assert then["model"] in fetched(old, f"/ui/models/{name}").text
    assert fetched(old, "/models/auto/report").text.count("data:image/svg+xml") >= 5


def test_a_batch_gives_the_same_numbers(old):
    dataset = old.server.upload(json.dumps(old.rows))
    for name in ("linear", "process", "auto"):
        asked = {"dataset": dataset, "interval": 0.5}
        job = old.server.http.post(f"/models/{name}/batches?wait=60", json=asked).json()
        output = pl.read_csv(fetched(old, f"/jobs/{job['id']}/output").content)
        assert output["prediction"].to_list() == approx(old.answers[name]["predictions"], rel=1e-9)
        assert output["upper"].to_list() == approx(old.answers[name]["upper"], rel=1e-9)


def test_its_pipelines_give_the_same_numbers(old):
    for name, then in old.answers.items():
        pipeline = joblib.load(io.BytesIO(fetched(old, f"/models/{name}/download").content))
        assert pipeline.predict(pl.DataFrame(old.rows)) == approx(then["predictions"], rel=1e-9)


def test_its_onnx_graphs_give_the_same_numbers(old):
    onnxruntime = pytest.importorskip("onnxruntime")
    store = open_store(Settings(home=old.home), with_worker=False)
    for name, then in old.answers.items():
        schema = load_predictor(store, models.resolve(store, name)).schema
        typed = conform(pl.DataFrame(old.rows), schema.columns)
        cells = [typed[f.name] if f.has_levels else f.raw(typed[f.name]) for f in schema.features]
        inputs = {
            name: each.to_numpy()[:, None] for name, each in zip(schema.names, cells, strict=True)
        }
        graph = fetched(old, f"/models/{name}/download", format="onnx").content
        (found,) = onnxruntime.InferenceSession(graph).run(None, inputs)
        assert found.ravel() == approx(then["predictions"], rel=1e-9), name
    store.close()


def test_the_sweep_takes_the_pipelines_that_a_released_store_kept_and_nothing_else(tmp_path):
    names = list(unpacked(ARCHIVES[0], tmp_path)["answers"])
    store = open_store(Settings(home=tmp_path), with_worker=False)
    needed = {key for key in store.files.written_at() if not key.endswith(".pipeline.joblib")}
    deleted = models.resolve(store, "forest")
    models.delete(store, deleted.id)
    assert sweep_orphans(store) == len(names)
    assert store.files.written_at().keys() == needed - set(deleted.files.keys())
    assert not list(store.files.folder.glob(f"*/{deleted.job}"))
    store.close()


def test_a_released_store_is_known_by_its_files_without_its_pipelines(tmp_path):
    unpacked(ARCHIVES[0], tmp_path)
    # Of all the files this is most, and of those that are still read it is under half.
    for pattern in ("*.pipeline.joblib", "*.evidence.joblib"):
        for path in tmp_path.rglob(pattern):
            path.unlink()
    store = open_store(Settings(home=tmp_path), with_worker=False)
    store.check()
    store.close()


def test_a_released_store_gets_its_marker_only_where_its_files_are(tmp_path):
    unpacked(ARCHIVES[0], tmp_path)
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
