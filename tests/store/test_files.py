import os
import shutil
from contextlib import nullcontext

import pytest

from fitline.errors import NotFound, Problem
from fitline.store import datasets, jobs, queue, schema
from fitline.store.errors import Unavailable
from fitline.store.files import MARKER
from fitline.store.jobs import NewJob
from fitline.store.migrate import migrate
from fitline.store.queue import Result
from fitline.store.sweep import sweep_machine, sweep_orphans
from fitline.tables.options import ReadOptions

pytestmark = pytest.mark.database


def put(store, maker):
    return store.files.put(maker, "txt", lambda path: path.write_text("content"))


def upload(store, tmp_path):
    (tmp_path / "table.csv").write_text("x,y\n1,2\n3,4\n")
    return datasets.create(store, tmp_path / "table.csv", None, ReadOptions())


def age_all(folder):
    for path in folder.rglob("*"):
        os.utime(path, (0, 0))


def test_a_changed_byte_is_noticed_even_after_a_good_read(store):
    file = put(store, "job_a")
    with store.files.open(file) as opened:
        assert opened.read() == b"content"
    (store.files.folder / file.key).write_text("contenT")
    with pytest.raises(Problem, match="checksum"):
        store.files.open(file)


def test_a_file_of_a_newer_format_is_refused(store):
    with pytest.raises(Problem, match="newer"):
        store.files.open(put(store, "job_a").model_copy(update={"format": 2}))


def test_the_sweep_takes_only_what_nothing_needs(store, tmp_path):
    dataset = upload(store, tmp_path)
    for _ in range(2):
        jobs.enqueue(store, NewJob("batch", {}, 1))
    ended, running = queue.claim(store), queue.claim(store)
    output, unfinished = put(store, ended.id), put(store, running.id)
    queue.succeed(store, ended, Result(output=output))
    put(store, ended.id)
    put(store, "ds_abandoned")
    age_all(store.files.folder)
    arriving = put(store, "ds_arriving")

    assert sweep_orphans(store) == 2
    kept = {file.key for file in (dataset.file, output, unfinished, arriving)}
    assert store.files.written_at().keys() == kept


def test_a_new_database_leaves_the_files_of_an_old_one_alone(store, new_store, tmp_path):
    file = put(store, "job_a")
    age_all(store.files.folder)
    migrate(other := new_store(database_url=f"sqlite:///{tmp_path}/other.db"))
    assert sweep_orphans(other) == 0
    assert (store.files.folder / file.key).exists()


def test_what_a_killed_process_left_in_scratch_is_removed(store):
    with store.files.scratch() as old, store.files.scratch() as new:
        old.touch()
        age_all(old.parent)
        new.touch()
        sweep_machine(store)
        assert (old.exists(), new.exists()) == (False, True)


def test_a_file_is_deleted_or_missing_or_out_of_reach(store, tmp_path):
    deleted, lost = upload(store, tmp_path), upload(store, tmp_path)
    rows = datasets.scan(store, deleted)
    datasets.delete(store, deleted.id)
    assert rows.collect()["y"].to_list() == [2, 4]
    with pytest.raises(NotFound, match="dataset has just been deleted"):
        datasets.load(store, deleted)

    (store.files.folder / lost.file.key).unlink()
    with pytest.raises(Problem) as raised:
        datasets.load(store, lost)
    assert (type(raised.value), raised.value.code) == (Problem, "file_missing")

    shutil.rmtree(store.files.folder)
    with pytest.raises(Unavailable, match="Mount its disk"):
        datasets.load(store, lost)


def test_the_marker_is_never_made_again_even_for_an_empty_store(store, new_store):
    store.check()
    [marker] = store.files.folder.glob("*/*")
    age_all(store.files.folder)
    assert sweep_orphans(store) == 0
    marker.unlink()
    with pytest.raises(Unavailable, match=marker.name):
        new_store().check()
    marker.touch()
    store.check()


@pytest.mark.parametrize(("present", "is_known"), [(3, True), (2, True), (1, False), (0, False)])
def test_an_unmarked_store_is_known_by_most_of_its_files(
    store, new_store, tmp_path, present, is_known
):
    paths = [store.files.folder / upload(store, tmp_path).file.key for _ in range(3)]
    for path in (*paths[present:], *store.files.folder.glob(f"*/{MARKER}")):
        path.unlink()
    with store.db.write() as connection:
        connection.execute(schema.state.update().values(is_marked=False))
    with nullcontext() if is_known else pytest.raises(Unavailable):
        new_store().check()
    assert any(store.files.folder.glob(f"*/{MARKER}")) == is_known
