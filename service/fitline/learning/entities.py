"""Things that have many rows each, such as patients. Shuffled folds never meet a new one."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.inference.compiled import Ints
from fitline.inference.hashing import Hashes
from fitline.learning.codes import holds_whole_numbers, is_named_like_a_code
from fitline.learning.data import Entity
from fitline.learning.level_effects import Residuals, labels_of
from fitline.learning.request import TrainingRequest
from fitline.learning.row_selection import Selection
from fitline.tables.columns import Column

MAX_ENTITIES = 2
# With fewer levels and no name that says otherwise, a category is a closed list, like the months.
_MIN_LEVELS, _MIN_NAMED_LEVELS = 20, 6
_MIN_REPEATED_SHARE = 0.3
_MIN_EFFECT_SHARE = 0.05
_MAX_PAIRS, _MIN_CHANGES = 500, 5


@dataclass(frozen=True)
class _Candidate:
    name: str
    attributes: list[str]
    effect_share: float


def find_entities(
    request: TrainingRequest, columns: list[Column], features: list[Column], training: Selection
) -> tuple[Entity, ...]:
    """Those that matter most to the target. Group folds have already answered the question."""
    if request.cv.method == "group":
        return ()
    frame, names = training.frame, [feature.name for feature in features]
    residuals = Residuals(frame, features, request.target)
    candidates = [
        candidate
        for column in columns
        if column.name not in (request.target, request.weights)
        and _may_label(column, frame[column.name])
        and (candidate := _judged(column.name, names, residuals))
    ]
    candidates.sort(key=lambda each: (not is_named_like_a_code(each.name), -each.effect_share))
    return tuple(
        Entity(
            column=each.name,
            labels=_by_row_number(frame[each.name], training.numbers),
            keys=tuple(map(names.index, [each.name] if each.name in names else each.attributes)),
            has_attributes=bool(each.attributes),
        )
        for each in candidates[:MAX_ENTITIES]
    )


def _may_label(column: Column, cells: pl.Series) -> bool:
    is_named = is_named_like_a_code(column.name)
    if not (
        column.type in ("category", "text") or (is_named and holds_whole_numbers(column, cells))
    ):
        return False
    counts = cells.alias("").drop_nulls().unique_counts().to_numpy()
    is_many = len(counts) >= (_MIN_NAMED_LEVELS if is_named else _MIN_LEVELS)
    return is_many and bool(counts[counts > 1].sum() >= _MIN_REPEATED_SHARE * len(cells))


def _judged(name: str, features: list[str], residuals: Residuals) -> _Candidate | None:
    """None where a model could not tell the levels apart, or has nothing to gain from it."""
    others, sample = [feature for feature in features if feature != name], residuals.sample
    attributes, share = _attributes(name, others, sample), residuals.effects(name).share()
    if name in features:
        is_told = is_named_like_a_code(name) or share >= _MIN_EFFECT_SHARE or bool(attributes)
    else:
        is_told = bool(attributes) and 2 * _distinct(attributes, sample) >= _distinct(
            [name], sample
        )
    return _Candidate(name, attributes, share) if is_told else None


def _distinct(names: list[str], frame: pl.DataFrame) -> int:
    return pl.DataFrame({str(at): frame[name] for at, name in enumerate(names)}).n_unique()


def _attributes(name: str, features: list[str], frame: pl.DataFrame) -> list[str]:
    """The features that are the same in all of an entity's rows, as a patient's height is."""
    labels = labels_of(frame[name])
    order = np.argsort(labels, kind="stable")
    pairs = np.flatnonzero((np.diff(labels[order]) == 0) & (labels[order][1:] >= 0))
    pairs = pairs[:: 1 + len(pairs) // _MAX_PAIRS]
    first, second = frame[order[pairs]], frame[order[pairs + 1]]
    return [
        feature
        for feature in features
        if (cells := first[feature].alias("")).eq_missing(second[feature].alias("")).all()
        # One that is nearly always the same agrees within entities by chance.
        and cells.ne_missing(cells.shift(1)).sum() >= _MIN_CHANGES
    ]


def _by_row_number(cells: pl.Series, numbers: Ints) -> Hashes:
    """A row that names no entity is one of its own."""
    labels, cells = np.arange(numbers.max() + 1, dtype=np.uint64), cells.alias("")
    labels[numbers[cells.is_not_null().to_numpy()]] = cells.drop_nulls().hash().to_numpy()
    return labels
