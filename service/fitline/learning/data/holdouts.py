"""Splits that hold out what shuffled folds do not: later dates, and whole entities."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.learning.data.arrays import Data, Entity, some_of
from fitline.learning.data.folds import latest_rows, shuffled_labels

FORWARD_SHARE = 0.2
_GROUP_FOLDS = 5
_ENOUGH_GROUPS = 100
# An entity's splits together cost about one fit on the table, within these rows each.
_MIN_GROUP_ROWS, _MAX_GROUP_ROWS = 1000, 50_000


@dataclass(frozen=True, eq=False)
class Split:
    rows: Ints
    held_rows: Ints
    entity: Entity | None = None
    """None where the held rows are the latest."""


@dataclass(frozen=True, eq=False)
class SplitPredictions:
    """For some or all of a split's held rows, from a fit on its others."""

    entity: Entity | None
    rows: Ints
    values: Floats


def extra_splits(data: Data) -> list[Split]:
    return [*_forward_split(data), *(s for e in data.entities for s in _group_splits(e, data))]


def _forward_split(data: Data) -> Iterator[Split]:
    """The earlier rows and the latest fifth, where a feature is a date."""
    features = data.schema.features
    dates = [index for index, feature in enumerate(features) if feature.type == "datetime"]
    dates.sort(key=lambda index: features[index].name != data.request.cv.column)
    for index in dates:
        times = data.matrix[data.training_rows, index]
        if (known := ~np.isnan(times)).any():
            is_late = latest_rows(times, math.ceil(FORWARD_SHARE * known.sum()))
            if is_late.any() and np.count_nonzero(known & ~is_late) >= 2:
                yield Split(np.flatnonzero(known & ~is_late), np.flatnonzero(is_late))
                return


def _group_splits(entity: Entity, data: Data) -> Iterator[Split]:
    """As many of five group folds as it takes to hold out enough entities."""
    seed, rows = data.request.seed, len(data.training_rows)
    labels = entity.labels[data.row_numbers[data.training_rows]]
    present, groups = np.unique(labels, return_inverse=True)
    if (count := len(present)) < _GROUP_FOLDS:
        return
    folds = min(math.ceil(_GROUP_FOLDS * _ENOUGH_GROUPS / count), _GROUP_FOLDS)
    max_rows = int(np.clip(rows / folds, _MIN_GROUP_ROWS, _MAX_GROUP_ROWS))
    # Whole entities are sampled first, since a fit leans on an entity as far as it has rows of it.
    sampled = some_of(np.arange(count), max(count * max_rows // rows, _ENOUGH_GROUPS), seed)
    is_sampled = np.isin(groups, sampled)
    row_folds = shuffled_labels(count, _GROUP_FOLDS, 1, seed)[0, groups]
    for fold in range(folds):
        kept = some_of(np.flatnonzero(is_sampled & (row_folds != fold)), max_rows, seed)
        yield Split(kept, some_of(np.flatnonzero(row_folds == fold), max_rows, seed), entity)
