"""Reading a model's stored files into memory.

They are copied, not mapped: whatever then happens to a mapped file would happen to the model.
"""

import io
import zlib
from typing import Any, BinaryIO, TypeVar

from fitline.errors import Problem
from fitline.inference.predictor import Predictor
from fitline.inference.reference_rows import ReferenceRows
from fitline.inference.serialization import unpack
from fitline.inference.series import predictor  # noqa: F401  It registers its stored classes.
from fitline.store.errors import Unavailable
from fitline.store.files import StoredFile
from fitline.store.models import StoredModel
from fitline.store.store import Store

T = TypeVar("T")


def load_predictor(store: Store, model: StoredModel) -> Predictor:
    return _load(store, model, model.files.predictor, Predictor)


def load_reference_rows(store: Store, model: StoredModel) -> ReferenceRows:
    return _load(store, model, model.files.evidence, ReferenceRows)


def _load(store: Store, model: StoredModel, file: StoredFile, kind: type[T]) -> T:
    import joblib

    try:
        with store.files.open(file) as opened:
            source = _Checksummed(opened)
            try:
                with io.BufferedReader(source) as buffered:
                    return unpack(joblib.load(buffered), kind)
            finally:
                # It was intact when it was opened, but may have been written to since.
                if source.crc32() != file.crc32:
                    detail = f"The stored file {file.key} changed while it was read. Try again."
                    raise Unavailable("storage_unavailable", detail)
    except Problem as problem:
        detail = f"The model {model.id} cannot be loaded. {problem.detail}"
        raise type(problem)(problem.code, detail) from problem


class _Checksummed(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._crc32 = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._crc32 = zlib.crc32(data, self._crc32)
        return len(data)

    def crc32(self) -> int:
        """Of the bytes that were read, and of any that are left."""
        return zlib.crc32(self._file.read(), self._crc32)
