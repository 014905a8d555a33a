"""Reading a model's stored files."""

from pathlib import Path
from typing import TypeVar

from fitline.errors import Problem
from fitline.inference.plain import unpack
from fitline.inference.predictor import Predictor
from fitline.learning.evidence import Evidence
from fitline.store.files import StoredFile
from fitline.store.models import Model
from fitline.store.store import Store

T = TypeVar("T")

# Processes share a mapped file's memory. But each mapped array holds a file open, which is not
# worth it for a small model.
SMALLEST_MAPPED_BYTES = 2**22


def load_predictor(store: Store, model: Model) -> Predictor:
    return _load(store, model, model.files.predictor, Predictor)


def load_evidence(store: Store, model: Model) -> Evidence:
    return _load(store, model, model.files.evidence, Evidence)


def checked_path(store: Store, model: Model, file: StoredFile) -> Path:
    try:
        return store.files.path(file)
    except Problem as problem:
        detail = f"The model {model.id} cannot be loaded. {problem.detail}"
        raise type(problem)(problem.code, detail) from problem


def _load(store: Store, model: Model, file: StoredFile, kind: type[T]) -> T:
    import joblib

    mode = "r" if file.size >= SMALLEST_MAPPED_BYTES else None
    return unpack(joblib.load(checked_path(store, model, file), mmap_mode=mode), kind)
