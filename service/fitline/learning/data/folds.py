"""Which rows are held out: the test rows, and each fold of the rest.

Shuffled splits equal scikit-learn's for the same seed. They are written out because the API
checks a job with them, and importing scikit-learn would take it a second.
"""

import heapq
import math
from dataclasses import dataclass

import numpy as np

from fitline.errors import BadInput, quoted
from fitline.inference.compiled import Flags, Floats, Ints
from fitline.learning.request import CrossValidation

MIN_TRAINING_ROWS = 2


@dataclass(frozen=True)
class Folds:
    """`labels[repeat, row]` is the fold that holds a row out, or -1 where none does."""

    labels: Ints
    per_repeat: int
    method: str

    def __len__(self) -> int:
        return len(self.labels) * self.per_repeat

    @property
    def is_shuffled(self) -> bool:
        """Whether rows are held out at random, and not by group, time or the user's choice."""
        return self.method in ("kfold", "repeated", "loo")

    @property
    def min_training_rows(self) -> int:
        labels = self.labels[0]
        if self.method == "time":
            return int(np.count_nonzero(labels < 0))
        return len(labels) - int(np.bincount(labels[labels >= 0]).max())

    @property
    def held_out_rows(self) -> Ints:
        return np.flatnonzero(self.labels[0] >= 0)

    def split(self, fold: int) -> tuple[Ints, Ints]:
        """The rows that this fold trains on, and those that it holds out."""
        repeat, label = divmod(fold, self.per_repeat)
        labels = self.labels[repeat]
        trains = labels < label if self.method == "time" else labels != label
        return np.flatnonzero(trains), np.flatnonzero(labels == label)


def make_folds(cv: CrossValidation, rows: int, keys: Floats | None, seed: int) -> Folds:
    """Folds over `rows` training rows. `keys` holds the values of the method's column."""
    count = rows if cv.method == "loo" else cv.folds
    if keys is None:
        _require(rows, max(count, MIN_TRAINING_ROWS + 1), "training rows", cv)
        if cv.method == "loo":
            return Folds(np.arange(rows)[None], rows, "loo")
        repeats = cv.repeats if cv.method == "repeated" else 1
        folds = Folds(shuffled_labels(rows, count, repeats, seed), count, cv.method)
    else:
        _, indices, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        needed = {"group": count, "time": count + 1}.get(cv.method, 2)
        _require(len(sizes), needed, f"different values of {quoted(cv.column)}", cv)
        if cv.method == "group":
            labels = _balanced_labels(sizes, count)
        elif cv.method == "time":
            labels = _forward_labels(sizes, count)
        else:
            labels = np.arange(len(sizes))
        folds = Folds(labels[indices][None], int(labels.max()) + 1, cv.method)
    _require(folds.min_training_rows, MIN_TRAINING_ROWS, "rows to train on in each fold", cv)
    return folds


def shuffled_labels(rows: int, count: int, repeats: int, seed: int) -> Ints:
    random = np.random.RandomState(seed)
    sizes = rows // count + (np.arange(count) < rows % count)
    labels = np.empty((repeats, rows), dtype=np.int64)
    for repeat in labels:
        repeat[random.permutation(rows)] = np.repeat(np.arange(count), sizes)
    return labels


def held_out_rows(fraction: float, method: str, rows: int, keys: Floats | None, seed: int) -> Flags:
    """A test fraction: the latest rows for time folds, whole groups for group folds."""
    count = math.ceil(fraction * rows)
    if keys is not None and method == "time":
        return latest_rows(keys, count)
    random = np.random.RandomState(seed)
    if keys is not None and method == "group":
        _, indices, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        order = random.permutation(len(sizes))
        groups = 1 + np.abs(np.cumsum(sizes[order]) - count).argmin()
        return np.isin(indices, order[:groups])
    is_test = np.zeros(rows, dtype=bool)
    is_test[random.permutation(rows)[:count]] = True
    return is_test


def latest_rows(times: Floats, count: int) -> Flags:
    """About `count` of the latest rows. Rows of one moment stay together."""
    known = np.sort(times[~np.isnan(times)])
    start = known[max(len(known) - count, 0)]
    is_late: Flags = times >= start if start > known[0] else times > start
    return is_late


def _balanced_labels(sizes: Ints, count: int) -> Ints:
    """Each group, largest first, joins the fold with the fewest rows."""
    labels = np.empty(len(sizes), dtype=np.int64)
    loads = [(0, fold) for fold in range(count)]
    for group in np.argsort(sizes, kind="stable")[::-1].tolist():
        load, labels[group] = lightest = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[group]), lightest[1]))
    return labels


def _forward_labels(sizes: Ints, count: int) -> Ints:
    """Equal blocks of the latest rows, after a first block that is only ever trained on."""
    rows = int(sizes.sum())
    block = rows // (count + 1)
    starts = np.cumsum(sizes) - sizes
    labels = np.maximum((starts - (rows - count * block)) // block, -1)
    # A moment with many rows can swallow a whole block, so number what is left afresh.
    return np.unique(labels, return_inverse=True)[1] - 1


def _require(found: int, needed: int, what: str, cv: CrossValidation) -> None:
    if found < needed:
        folds = "" if cv.method in ("loo", "column") else f" with {cv.folds} folds"
        raise BadInput(
            "too_few_rows",
            f"Cross-validation by '{cv.method}'{folds} needs at least {needed} {what}, and there "
            f"are {found}. Ask for fewer folds or a smaller test set, or send more rows.",
        )
