"""Clearing away files that nothing needs."""

import time
from contextlib import suppress

from sqlalchemy import select

from fitline.store.jobs import IS_ACTIVE
from fitline.store.schema import jobs
from fitline.store.storage import files_in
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
    orphans = []
    for key in written_at.keys() - store.inventory.keys(job):
        maker = key.split("/")[1]
        is_old = written_at[key] < time.time() - GRACE_S
        if maker not in active and (maker.startswith("job_") or is_old):
            orphans.append(key)
    store.files.remove(*orphans)
    return len(orphans)


def sweep_machine(store: Store) -> None:
    """Remove what killed processes left here, and the oldest copies past the cache's size."""
    now = time.time()
    for path, status in files_in(store.files.scratch_folder):
        if status.st_mtime < now - GRACE_S:
            with suppress(OSError):
                path.unlink()
    if store.files.is_remote:
        kept_bytes = 0
        for path, status in sorted(files_in(store.files.folder), key=lambda f: -f[1].st_mtime):
            kept_bytes += status.st_size
            is_old = status.st_mtime < now - CACHE_GRACE_S
            if kept_bytes > store.settings.file_cache_bytes and is_old:
                with suppress(OSError):
                    path.unlink()
                    path.parent.rmdir()
    store.db.keep_reserve()
