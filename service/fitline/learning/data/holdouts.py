"""Splits beside the folds: later dates, whole entities, and rows to explain a model on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.learning.data.arrays import Data, Entity, some_of
from fitline.learning.data.folds import latest_rows, shuffled_labels

FORWARD_SHARE = 0.2
_MAX_SCORED_ROWS = 50_000
_MIN_ROWS_FOR_A_FIFTH = 10
_GROUP_FOLDS = 5
_ENOUGH_GROUPS = 100
# An entity's splits together cost about one fit on the table, within these rows each.
_MIN_GROUP_ROWS, _MAX_GROUP_ROWS = 1000, 50_000


@dataclass(frozen=True, eq=False)
class Split:
    kind: Literal["forward", "groups", "fold"]
    rows: Ints
    held_rows: Ints
    entity: Entity | None = None
    is_optional: bool = True
    """Whether a model does without it, where it leaves too few rows to fit on."""


@dataclass(frozen=True, eq=False)
class SplitPredictions:
    split: Split
    values: Floats
    """For its held-out rows, from a fit on its others."""


def fold_splits(data: Data) -> list[Split]:
    """For the fold model that explanations use where there are no test rows, the best first."""
    if len(data.test_rows):
        return []
    splits = [Split("fold", *data.folds.split(len(data.folds) - 1), is_optional=False)]
    rows = len(data.training_rows)
    if data.folds.method == "loo" and rows > _MIN_ROWS_FOR_A_FIFTH:
        is_held = shuffled_labels(rows, 5, 1, data.request.seed)[0] == 0
        splits.insert(0, Split("fold", np.flatnonzero(~is_held), np.flatnonzero(is_held)))
    return splits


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
                held_rows = some_of(np.flatnonzero(is_late), _MAX_SCORED_ROWS)
                yield Split("forward", np.flatnonzero(known & ~is_late), held_rows)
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
    # Whole entities are sampled first, since a fit relies on an entity as far as it has rows of it.
    sampled = some_of(np.arange(count), max(count * max_rows // rows, _ENOUGH_GROUPS), seed)
    is_sampled = np.isin(groups, sampled)
    row_folds = shuffled_labels(count, _GROUP_FOLDS, 1, seed)[0, groups]
    for fold in range(folds):
        kept = some_of(np.flatnonzero(is_sampled & (row_folds != fold)), max_rows, seed)
        held_rows = some_of(np.flatnonzero(row_folds == fold), max_rows, seed)
        yield Split("groups", kept, held_rows, entity)
