"""Clearing away files that nothing needs."""

import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select

from fitline.store.jobs import IS_ACTIVE
from fitline.store.schema import datasets, jobs, models
from fitline.store.store import Store

# A file that no job made may be an upload whose row is about to be committed.
GRACE_S = 3600
# A copy that was fetched this recently may be about to be opened.
CACHE_GRACE_S = 300


def sweep_orphans(store: Store, job: str | None = None) -> int:
    """Remove the stored files that no row points at: those of one job, or all. Gives the count."""
    # In this order, a job that ends meanwhile is seen either as active or with its files recorded.
    written_at = store.files.written_at(job or "")
    if not written_at:
        return 0
    with store.db.read() as connection:
        active = set(connection.scalars(select(jobs.c.id).where(IS_ACTIVE)))
        of_models = select(models.c.files)
        outputs = select(jobs.c.output).where(jobs.c.output.is_not(None))
        if job:
            of_models, outputs = of_models.filter_by(job=job), outputs.filter_by(id=job)
        recorded = [file for files in connection.scalars(of_models) for file in files.values()]
        recorded += connection.scalars(outputs)
        if not job:
            recorded += connection.scalars(select(datasets.c.file))
    orphans = []
    for key in written_at.keys() - {file["key"] for file in recorded}:
        maker = key.split("/")[1]
        is_old = written_at[key] < time.time() - GRACE_S
        if maker not in active and (maker.startswith("job_") or is_old):
            orphans.append(key)
    store.files.remove(*orphans)
    return len(orphans)


def sweep_machine(store: Store) -> None:
    """Remove what killed processes left here, and the oldest copies past the cache's size."""
    now = time.time()
    for changed_at, _, path in _files_in(store.files.scratch_folder):
        if changed_at < now - GRACE_S:
            path.unlink(missing_ok=True)
    if store.files.is_remote:
        kept_bytes = 0
        for changed_at, size, path in sorted(_files_in(store.files.folder), reverse=True):
            kept_bytes += size
            if kept_bytes > store.settings.file_cache_bytes and changed_at < now - CACHE_GRACE_S:
                with suppress(OSError):
                    path.unlink()
                    path.parent.rmdir()


def _files_in(folder: Path) -> list[tuple[float, int, Path]]:
    found = []
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            if path.is_file():
                status = path.stat()
                found.append((status.st_mtime, status.st_size, path))
    return found
