"""What `fitline serve` and `fitline worker` need of a machine, checked before they begin."""

import logging
import os
import tempfile
from contextlib import suppress

from fitline.logs import log
from fitline.settings import Settings
from fitline.store.errors import Unavailable
from fitline.store.migrate import migrate
from fitline.store.store import Store, check_home
from fitline.worker.machine import check_openmp


def open_store(settings: Settings, with_worker: bool) -> Store:
    """The store, up to date. What cannot pass is raised, and an outage of the storage logged."""
    if with_worker:
        check_openmp()
    check_home(settings.home)
    _provide_temporary_folder(settings)
    migrate(store := Store(settings))
    store.db.keep_reserve()
    try:
        store.check()
    except Unavailable as outage:
        log("not_ready", logging.WARNING, code=outage.code, detail=outage.detail)
    return store


def _provide_temporary_folder(settings: Settings) -> None:
    """On a read-only root there is none, and the libraries and our own processes need one."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        folder = settings.home.resolve() / "tmp"
        with suppress(OSError):
            folder.mkdir(exist_ok=True)
        os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
        os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))
