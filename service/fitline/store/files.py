"""Stored files, in a folder or on S3. A file never changes once it is stored."""

import errno
import os
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import BinaryIO

from pydantic import BaseModel

from fitline.errors import NotFound, Problem
from fitline.settings import Settings
from fitline.store.errors import OutOfSpace, Unavailable
from fitline.store.inventory import Inventory
from fitline.store.storage import Bucket, Folder

FORMAT = 1
MARKER = "fitline-store"
CHUNK_BYTES = 2**20
LARGE_BYTES = 8 * 2**20
PROBE_BYTES = 2**18
MAX_CHECKED_FILES = 4096
# Writers in other languages report a full disk in text alone.
DISK_FULL_TEXTS = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))
SCRATCH = "The folder 'scratch' in FITLINE_HOME"


class StoredFile(BaseModel, frozen=True):
    key: str
    size: int
    crc32: int
    format: int


class Files:
    """Keys are `STORE/MAKER/NAME`, where the maker is the id of a dataset or a job.

    Each database has a folder of its own, so none can take another's files for orphans. An empty
    file in it, the marker, tells it from a bare mount point or a wrong bucket.
    """

    def __init__(self, settings: Settings, inventory: Inventory) -> None:
        url = settings.storage_url or str(settings.home / "files")
        url = url.removeprefix("file://").rstrip("/")
        self.is_remote = "://" in url
        self.scratch_folder = settings.home.resolve() / "scratch"
        # Where files are read from: the store itself, or this machine's copies of remote ones.
        self.folder = (settings.home / "cache" if self.is_remote else Path(url)).resolve()
        self._local = Folder(self.folder)
        self._storage = Bucket(url) if self.is_remote else self._local
        self._inventory = inventory
        self._is_marked = False
        self._checked: set[tuple[StoredFile, int, int]] = set()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty temporary file, which is removed afterwards."""
        path = self._made_scratch_folder() / secrets.token_hex(12)
        with using_storage(SCRATCH):
            path.touch()
        try:
            yield path
        except Exception as error:
            if _is_disk_full(error):
                raise OutOfSpace from error
            raise
        finally:
            _discard(path)

    def put(self, maker: str, suffix: str, write: Callable[[Path], object]) -> StoredFile:
        """Durably store what `write` puts at the path that it is given."""
        key = f"{self._inventory.store_id}/{maker}/{secrets.token_hex(6)}.{suffix}"
        with self.scratch() as draft:
            write(draft)
            with draft.open("rb") as written:
                size, crc32 = draft.stat().st_size, _crc32(written)
            with using_storage():
                self.check_marker()
                self._storage.put(draft, key)
                if self.is_remote:
                    self._keep_copy(draft, key)
        return StoredFile(key=key, size=size, crc32=crc32, format=FORMAT)

    def open(self, file: StoredFile) -> BinaryIO:
        """The file, checked against its checksum. Once open, it outlasts its deletion."""
        if file.format > FORMAT:
            raise Problem("newer_format", "A newer fitline stored this. Upgrade this service.")
        with using_storage():
            try:
                opened = self._open_intact(file)
            except FileNotFoundError:
                if not self.is_remote:
                    raise self._why_missing(file) from None
                opened = None
            if opened is None and isinstance(self._storage, Bucket):
                opened = self._fetch(self._storage, file)
        if opened is None:
            detail = f"The stored file {file.key} fails its checksum. Restore it from a backup."
            raise Problem("file_damaged", detail)
        return opened

    def remove(self, *keys: str) -> None:
        """Remove files if that can be done now. The sweep takes those that are left."""
        with suppress(Unavailable), using_storage():
            for key in keys:
                self._local.remove(key)
                if self.is_remote:
                    self._storage.remove(key)

    def written_at(self, maker: str = "") -> dict[str, float]:
        """When each file was written, by key: those of one maker, or all."""
        with using_storage():
            found = self._storage.written_at(f"{self._inventory.store_id}/{maker}".rstrip("/"))
        return {key: at for key, at in found.items() if key.count("/") == 2}

    def check(self) -> None:
        """Raise `Unavailable` unless a file could be stored now."""
        self.check_marker()
        check_writable(self._made_scratch_folder(), SCRATCH)
        if not self.is_remote:
            check_writable(self.folder / self._inventory.store_id, "The storage")

    def check_marker(self) -> None:
        """Raise `Unavailable` unless the storage is this database's own."""
        marker = f"{self._inventory.store_id}/{MARKER}"
        with using_storage():
            self._is_marked = self._is_marked or self._inventory.is_marked() or self._mark(marker)
            if self._storage.exists(marker):
                return
        raise Unavailable(
            "storage_unavailable",
            f"The storage has no readable marker {marker}. Mount its disk, or check "
            "FITLINE_STORAGE_URL and its permissions. If the files are lost for good, make an "
            "empty file of that name.",
        )

    def _made_scratch_folder(self) -> Path:
        with using_storage(SCRATCH):
            self.scratch_folder.mkdir(parents=True, exist_ok=True)
        return self.scratch_folder

    def _mark(self, marker: str) -> bool:
        """Once in a store's life. If it has files, as one from 0.1.0 may, most must be here."""
        recorded = self._inventory.keys()
        missing = recorded and recorded - self.written_at().keys()
        if not self._storage.exists(marker):
            if len(missing) > len(recorded) / 2:
                return False
            self._storage.touch(marker)
        self._inventory.set_marked()
        return True

    def _open_intact(self, file: StoredFile) -> BinaryIO | None:
        opened = (self.folder / file.key).open("rb", buffering=0)
        status = os.fstat(opened.fileno())
        version = (file, status.st_ino, status.st_ctime_ns)
        if status.st_size != file.size or (
            version not in self._checked and _crc32(opened) != file.crc32
        ):
            opened.close()
            return None
        if len(self._checked) >= MAX_CHECKED_FILES:
            self._checked.clear()
        self._checked.add(version)
        opened.seek(0)
        return opened

    def _fetch(self, bucket: Bucket, file: StoredFile) -> BinaryIO | None:
        with self.scratch() as draft:
            try:
                bucket.get(file.key, draft)
                self._keep_copy(draft, file.key)
                return self._open_intact(file)
            except FileNotFoundError:
                raise self._why_missing(file) from None

    def _keep_copy(self, draft: Path, key: str) -> None:
        (path := self.folder / key).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft, path)

    def _why_missing(self, file: StoredFile) -> Problem:
        maker = file.key.split("/")[1]
        if file.key not in self._inventory.keys(maker):
            of_job = "model" if file.key.endswith(".joblib") else "job"
            kind = "dataset" if maker.startswith("ds_") else of_job
            return NotFound(f"{kind}_not_found", f"The {kind} has just been deleted.")
        self.check_marker()
        detail = f"The stored file {file.key} is missing. Restore it from a backup."
        return Problem("file_missing", detail)


def check_writable(folder: Path, what: str) -> None:
    """By writing, since neither a folder's mode nor its disk's free space tells of a quota."""
    with using_storage(what), tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(bytes(PROBE_BYTES))


@contextmanager
def using_storage(what: str = "The storage") -> Iterator[None]:
    try:
        yield
    except (Problem, ImportError):
        raise
    except Exception as error:  # S3 clients raise many kinds that share no base.
        if _is_disk_full(error):
            raise OutOfSpace from error
        number = error.errno if isinstance(error, OSError) else None
        reason = os.strerror(number) if number else type(error).__name__
        detail = f"{what} cannot be used ({reason}). Try again once that has passed."
        raise Unavailable("storage_unavailable", detail) from error


def _discard(path: Path) -> None:
    """The name goes now. Freeing a large file is slow, so a thread does that, by closing it."""
    with suppress(OSError):
        last_use = path.open("rb") if path.stat().st_size > LARGE_BYTES else None
        path.unlink()
        if last_use:
            Thread(target=last_use.close).start()


def _is_disk_full(error: Exception) -> bool:
    return not isinstance(error, Problem) and any(text in str(error) for text in DISK_FULL_TEXTS)


def _crc32(file: BinaryIO) -> int:
    checksum = 0
    while chunk := file.read(CHUNK_BYTES):
        checksum = zlib.crc32(chunk, checksum)
    return checksum
