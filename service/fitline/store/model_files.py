"""A stored model's arrays, mapped into memory."""

from typing import TypeVar

import joblib

from fitline.inference.plain import unpack
from fitline.inference.predictor import Predictor
from fitline.learning.evidence import Evidence
from fitline.store.files import StoredFile
from fitline.store.models import Model
from fitline.store.store import Store

T = TypeVar("T")


def load_predictor(store: Store, model: Model) -> Predictor:
    return _load(store, model.files.predictor, Predictor)


def load_evidence(store: Store, model: Model) -> Evidence:
    return _load(store, model.files.evidence, Evidence)


def _load(store: Store, file: StoredFile, kind: type[T]) -> T:
    return unpack(joblib.load(store.files.path(file), mmap_mode="r"), kind)
