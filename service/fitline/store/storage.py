"""Where stored files are: a folder, or an S3 bucket."""

import os
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

S3_OPTIONS = {
    "use_listings_cache": False,
    # Three attempts at each call, unless AWS_MAX_ATTEMPTS says otherwise.
    "config_kwargs": {"connect_timeout": 3, "retries": {"mode": "standard"}},
}
# s3fs retries too, around botocore's attempts and where a download breaks off.
S3FS_ATTEMPTS = 2


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def exists(self, key: str) -> bool:
        return (self.root / key).is_file()

    def touch(self, key: str) -> None:
        (path := self.root / key).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        _sync(path, *path.parents[:3])

    def put(self, draft: Path, key: str) -> None:
        # Without `parents`, so that nothing is written where a disk has just been unmounted.
        (path := self.root / key).parent.mkdir(exist_ok=True)
        try:
            shutil.move(draft, path)
            _sync(path, *path.parents[:2])
        except OSError:
            with suppress(OSError):
                self.remove(key)
            raise

    def remove(self, key: str) -> None:
        (path := self.root / key).unlink(missing_ok=True)
        with suppress(OSError):  # It has other files.
            path.parent.rmdir()

    def written_at(self, folder: str) -> dict[str, float]:
        found = files_in(self.root / folder)
        return {str(path.relative_to(self.root)): status.st_mtime for path, status in found}


class Bucket:
    """It asks nothing of the bucket outside its own prefix."""

    def __init__(self, url: str) -> None:
        self._root = url.removeprefix("s3://")

    @cached_property
    def _system(self) -> Any:
        from s3fs import S3FileSystem

        system = S3FileSystem(**S3_OPTIONS)
        system.retries = S3FS_ATTEMPTS
        return system

    def exists(self, key: str) -> bool:
        bucket, name, _ = self._system.split_path(f"{self._root}/{key}")
        with suppress(FileNotFoundError, PermissionError):
            return bool(self._system.call_s3("head_object", Bucket=bucket, Key=name))
        return False

    def touch(self, key: str) -> None:
        self._system.pipe_file(f"{self._root}/{key}", b"")

    def put(self, draft: Path, key: str) -> None:
        self._system.put_file(str(draft), f"{self._root}/{key}")

    def get(self, key: str, draft: Path) -> None:
        try:
            self._system.get_file(f"{self._root}/{key}", str(draft))
        except PermissionError as error:
            # S3 says this of a missing key to those who may not list the whole bucket.
            raise FileNotFoundError(key) from error

    def remove(self, key: str) -> None:
        self._system.rm_file(f"{self._root}/{key}")

    def written_at(self, folder: str) -> dict[str, float]:
        bucket, prefix, _ = self._system.split_path(f"{self._root}/{folder}/")
        found = self._system.find(bucket, prefix=prefix, detail=True)
        return {
            name.removeprefix(f"{self._root}/"): info["LastModified"].timestamp()
            for name, info in found.items()
        }


def files_in(folder: Path) -> list[tuple[Path, os.stat_result]]:
    """All that are under a folder, while others come and go."""
    found = []
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                found.append((path := Path(parent, name), path.stat()))
    return found


def _sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
