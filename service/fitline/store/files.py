"""Stored files, in a folder or on S3. A file never changes once it is stored."""

import errno
import os
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Thread
from typing import Any

from pydantic import BaseModel

from fitline.errors import Problem
from fitline.settings import Settings
from fitline.store.errors import OutOfSpace, Unavailable

FORMAT = 1
CHUNK_BYTES = 2**20
LARGE_BYTES = 8 * 2**20
# Writers in other languages report a full disk in text alone.
DISK_FULL_TEXTS = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))
S3_OPTIONS = {
    "use_listings_cache": False,
    "config_kwargs": {"connect_timeout": 3, "retries": {"total_max_attempts": 1}},
}


class StoredFile(BaseModel, frozen=True):
    key: str
    size: int
    crc32: int
    format: int


class Files:
    """Keys are `STORE/MAKER/NAME`, where the maker is the id of a dataset or a job.

    Each database has a folder of its own, so none can take another's files for orphans.
    """

    def __init__(self, settings: Settings, store_id: Callable[[], str]) -> None:
        url = settings.storage_url or str(settings.home / "files")
        self._url = url.removeprefix("file://").rstrip("/")
        self._store_id = store_id
        self.is_remote = "://" in self._url
        self.scratch_folder = settings.home.resolve() / "scratch"
        # Where files are read from: the store itself, or this machine's copies of remote ones.
        self.folder = (settings.home / "cache" if self.is_remote else Path(self._url)).resolve()
        self._root = self._url if self.is_remote else str(self.folder)

    @cached_property
    def _system(self) -> Any:
        import fsspec

        return fsspec.url_to_fs(self._root, **(S3_OPTIONS if self.is_remote else {}))[0]

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A path to write a temporary file at. The file is removed afterwards."""
        path = self.scratch_folder / secrets.token_hex(12)
        try:
            self.scratch_folder.mkdir(parents=True, exist_ok=True)
            yield path
        except Exception as error:
            if _is_disk_full(error):
                raise OutOfSpace from error
            raise
        finally:
            _discard(path)

    def put(self, maker: str, suffix: str, write: Callable[[Path], object]) -> StoredFile:
        """Durably store what `write` puts at the path that it is given."""
        key = f"{self._store_id()}/{maker}/{secrets.token_hex(6)}.{suffix}"
        with self.scratch() as draft:
            write(draft)
            stored = StoredFile(
                key=key, size=draft.stat().st_size, crc32=_crc32(draft), format=FORMAT
            )
            with _reaching_storage():
                if self.is_remote:
                    self._system.put_file(str(draft), f"{self._root}/{key}")
                path = self._place(draft, key)
                if not self.is_remote:
                    for made in (path, *path.parents[:3]):
                        _sync(made)
        return stored

    def path(self, file: StoredFile) -> Path:
        """A local path that holds the file, checked against its checksum. Only read it."""
        if file.format > FORMAT:
            raise Problem("newer_format", "A newer fitline stored this. Upgrade this service.")
        path = self.folder / file.key
        with _reaching_storage():
            if self.is_remote and not (path.exists() and _is_intact(path, file)):
                with self.scratch() as draft:
                    self._system.get_file(f"{self._root}/{file.key}", str(draft))
                    self._place(draft, file.key)
            if not path.exists():
                detail = f"The stored file {file.key} is missing. Mount its disk, or restore it."
                raise Unavailable("storage_unavailable", detail)
            if _is_intact(path, file):
                return path
        detail = f"The stored file {file.key} fails its checksum. Restore it from a backup."
        raise Problem("file_damaged", detail)

    def remove(self, *keys: str) -> None:
        """Remove files if that can be done now. The sweep takes those that are left."""
        for key in keys:
            with suppress(Unavailable), _reaching_storage():
                if self.is_remote:
                    self._system.rm_file(f"{self._root}/{key}")
                (self.folder / key).unlink(missing_ok=True)
                (self.folder / key).parent.rmdir()

    def written_at(self, maker: str = "") -> dict[str, float]:
        """When each file was written, by key: those of one maker, or all."""
        with _reaching_storage():
            found = self._system.find(f"{self._root}/{self._store_id()}/{maker}", detail=True)
        return {
            "/".join(name.split("/")[-3:]): (
                info["LastModified"].timestamp() if self.is_remote else info["mtime"]
            )
            for name, info in found.items()
        }

    def check(self) -> None:
        """Raise `Unavailable` unless the storage answers."""
        with _reaching_storage():
            if self.is_remote:
                bucket = self._system.split_path(self._root)[0]
                self._system.call_s3("head_bucket", Bucket=bucket)
            else:
                self.folder.mkdir(parents=True, exist_ok=True)

    def _place(self, draft: Path, key: str) -> Path:
        path = self.folder / key
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft, path)
        return path


@contextmanager
def _reaching_storage() -> Iterator[None]:
    try:
        yield
    except (Problem, ImportError):
        raise
    except Exception as error:  # S3 clients raise many kinds that share no base.
        if _is_disk_full(error):
            raise OutOfSpace from error
        detail = f"The stored files cannot be reached ({type(error).__name__}). Try again shortly."
        raise Unavailable("storage_unavailable", detail) from error


def _discard(path: Path) -> None:
    """The name goes now. Freeing a large file is slow, so a thread does that, by closing it."""
    with suppress(FileNotFoundError):
        last_use = path.open("rb") if path.stat().st_size > LARGE_BYTES else None
        path.unlink()
        if last_use:
            Thread(target=last_use.close).start()


def _is_disk_full(error: Exception) -> bool:
    return not isinstance(error, Problem) and any(text in str(error) for text in DISK_FULL_TEXTS)


def _is_intact(path: Path, file: StoredFile) -> bool:
    status = path.stat()
    return status.st_size == file.size and _known_crc32(path, status.st_ctime_ns) == file.crc32


@lru_cache(maxsize=4096)
def _known_crc32(path: Path, _changed_at: int) -> int:
    return _crc32(path)


def _crc32(path: Path) -> int:
    checksum = 0
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
