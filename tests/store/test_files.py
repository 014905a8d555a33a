import os

import pytest

from fitline.errors import Problem
from fitline.store import datasets, jobs, queue
from fitline.store.jobs import NewJob
from fitline.store.migrate import migrate
from fitline.store.queue import Result
from fitline.store.sweep import sweep_machine, sweep_orphans
from fitline.tables.options import ReadOptions

pytestmark = pytest.mark.database


def put(store, maker):
    return store.files.put(maker, "txt", lambda path: path.write_text("content"))


def age_all(folder):
    for path in folder.rglob("*"):
        os.utime(path, (0, 0))


def test_a_changed_byte_is_noticed_even_after_a_good_read(store):
    file = put(store, "job_a")
    path = store.files.path(file)
    assert path.read_text() == "content"
    path.write_text("contenT")
    with pytest.raises(Problem, match="checksum"):
        store.files.path(file)


def test_a_file_of_a_newer_format_is_refused(store):
    with pytest.raises(Problem, match="newer"):
        store.files.path(put(store, "job_a").model_copy(update={"format": 2}))


def test_the_sweep_takes_only_what_nothing_needs(store, tmp_path):
    (tmp_path / "table.csv").write_text("x,y\n1,2\n3,4\n")
    dataset = datasets.create(store, tmp_path / "table.csv", None, ReadOptions())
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
    assert store.files.path(file).exists()


def test_what_a_killed_process_left_in_scratch_is_removed(store):
    with store.files.scratch() as old, store.files.scratch() as new:
        old.touch()
        age_all(old.parent)
        new.touch()
        sweep_machine(store)
        assert (old.exists(), new.exists()) == (False, True)
