"""Things that have many rows each, such as patients. Shuffled folds never meet a new one."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.inference.compiled import Ints
from fitline.inference.hashing import Hashes
from fitline.learning.data.arrays import Entity, some_of
from fitline.learning.data.integer_codes import (
    MAX_UNNAMED_COLUMNS,
    holds_whole_numbers,
    is_named_like_a_code,
)
from fitline.learning.data.level_effects import Residuals, labels_of
from fitline.learning.data.rows import SelectedRows
from fitline.learning.request import TrainingRequest
from fitline.tables.columns import Column

MAX_ENTITIES = 2
# With fewer levels and no name that says otherwise, a category is a closed list, like the months.
_MIN_LEVELS, _MIN_NAMED_LEVELS = 20, 6
_MIN_REPEATED_SHARE = 0.3
# If that share of the sampled rows repeat, dozens still do among this many of them.
_GLANCE_ROWS = 2500
_MIN_EFFECT_SHARE = 0.05
# An attribute may be mistyped or change now and then, as an age does.
_MAX_PAIRS, _MIN_AGREEMENT, _MAX_CHANCE_AGREEMENT = 500, 0.85, 0.7


@dataclass(frozen=True)
class _Candidate:
    name: str
    attributes: list[str]
    keys: list[str]
    rank: tuple[bool, bool, float]


def find_entities(
    request: TrainingRequest, columns: list[Column], features: list[Column], training: SelectedRows
) -> tuple[Entity, ...]:
    """Those that matter most to the target. Group folds have already answered the question."""
    if request.cv.method == "group":
        return ()
    frame, indices = training.frame, {each.name: at for at, each in enumerate(features)}
    typed = {feature.name: feature for feature in features if feature.type != "text"}
    residuals, names = Residuals(frame, features, request.target), list(typed)
    categories = [name for name in names if typed[name].type == "category"]
    numbers = {name for name in names if typed[name].type == "number"}
    measurements = numbers if len(names) <= MAX_UNNAMED_COLUMNS else set()
    glance = residuals.sample[some_of(np.arange(len(residuals.sample)), _GLANCE_ROWS)]
    candidates = []
    for column in columns:
        if column.name in (request.target, request.weights):
            continue
        if _is_a_label(column, frame[column.name]):
            candidates.append(_by_label(column.name, frame, names, residuals))
        elif column.name in measurements and glance[column.name].n_unique() < len(glance):
            candidates.append(_by_measurement(column.name, names, residuals))
    chosen: list[_Candidate] = []
    for each in sorted(filter(None, candidates), key=lambda each: each.rank, reverse=True):
        if not any(each.name in other.attributes for other in chosen):
            chosen.append(each)
    return tuple(
        Entity(
            column=each.name,
            labels=_by_row_number(frame[each.name], training.numbers),
            keys=tuple(indices[key] for key in each.keys),
            is_collinear=bool(each.attributes) and each.name in categories,
        )
        for each in chosen[:MAX_ENTITIES]
    )


def _is_a_label(column: Column, cells: pl.Series) -> bool:
    if column.type in ("category", "text"):
        return True
    return is_named_like_a_code(column.name) and holds_whole_numbers(column, cells)


def _by_label(
    name: str, frame: pl.DataFrame, features: list[str], residuals: Residuals
) -> _Candidate | None:
    """None where a model could not tell the levels apart, or has nothing to gain from it."""
    is_named, sample = is_named_like_a_code(name), residuals.sample
    if not _repeats(frame[name], _MIN_NAMED_LEVELS if is_named else _MIN_LEVELS):
        return None
    attributes, share = _attributes(name, features, sample), residuals.effects(name).share()
    if name in features:
        keys, counts = [name], is_named or share >= _MIN_EFFECT_SHARE or bool(attributes)
    else:
        keys, counts = attributes, 2 * _distinct(attributes, sample) >= _distinct([name], sample)
    return _Candidate(name, attributes, keys, (True, is_named, share)) if counts else None


def _by_measurement(name: str, features: list[str], residuals: Residuals) -> _Candidate | None:
    """Without an id, an entity still shows in a number that repeats, as its height does."""
    if not _repeats(residuals.sample[name], _MIN_LEVELS):
        return None
    if not (effects := residuals.effects(name)).is_erratic:
        return None
    attributes = _attributes(name, features, residuals.sample)
    return _Candidate(name, attributes, [name, *attributes], (False, False, len(effects.counts)))


def _repeats(cells: pl.Series, min_levels: int) -> bool:
    counts = cells.alias("").drop_nulls().unique_counts().to_numpy()
    is_repeated = counts[counts > 1].sum() >= _MIN_REPEATED_SHARE * len(cells)
    return len(counts) >= min_levels and bool(is_repeated)


def _distinct(names: list[str], frame: pl.DataFrame) -> int:
    columns = {str(index): frame[name] for index, name in enumerate(names)}
    return pl.DataFrame(columns).n_unique() if columns else 0


def _attributes(name: str, features: list[str], frame: pl.DataFrame) -> list[str]:
    """The features that are the same in an entity's rows, as a patient's height is."""
    labels = labels_of(frame[name])
    order = np.argsort(labels, kind="stable")
    pairs = np.flatnonzero((np.diff(labels[order]) == 0) & (labels[order][1:] >= 0))
    if not len(pairs := pairs[:: 1 + len(pairs) // _MAX_PAIRS]):
        return []
    first, second = frame[order[pairs]], frame[order[pairs + 1]]
    strangers = second.sample(fraction=1, shuffle=True, seed=0)

    def agreement(feature: str, others: pl.DataFrame) -> float:
        same = first[feature].alias("").eq_missing(others[feature].alias(""))
        return float(same.sum()) / len(same)

    return [
        feature
        for feature in features
        if feature != name
        and agreement(feature, second) >= _MIN_AGREEMENT
        and agreement(feature, strangers) <= _MAX_CHANCE_AGREEMENT
    ]


def _by_row_number(cells: pl.Series, numbers: Ints) -> Hashes:
    """A row that names no entity is one of its own."""
    labels, cells = np.arange(numbers.max() + 1, dtype=np.uint64), cells.alias("")
    labels[numbers[cells.is_not_null().to_numpy()]] = cells.drop_nulls().hash().to_numpy()
    return labels
