"""Whole numbers that label things and measure nothing, such as zip codes and store numbers."""

import polars as pl

from fitline.errors import Notice, quoted
from fitline.learning.data.level_effects import Residuals
from fitline.learning.request import TrainingRequest
from fitline.tables.cell_text import EXACT_INTEGERS, as_text, name_words
from fitline.tables.columns import Column

_CODE_WORDS = {
    *("id", "pid", "uid", "key", "code", "sku"),
    *("zip", "zipcode", "postcode", "postalcode", "plz", "fips"),
}
_ENTITY_WORDS = {
    *("patient", "subject", "participant", "person", "student", "employee", "customer", "client"),
    *("user", "account", "household", "store", "shop", "branch", "site", "station", "school"),
    *("hospital", "firm", "company", "supplier", "vendor", "product", "item", "device", "machine"),
    *("sensor", "vehicle", "animal", "farm", "plant", "plot", "batch", "dept", "department"),
}
_NUMBER_WORDS = {"no", "nr", "nbr", "num", "number", "name"}
MAX_UNNAMED_COLUMNS, _GLANCE_ROWS = 100, 64
_MIN_LEVELS, _MIN_LEVELS_TO_JUDGE_ORDER = 3, 15
_MIN_ROWS_A_LEVEL = 2
# A name such as `zip` is half of the evidence.
_NAMED_ROUGHNESS, _NAMED_CHANCE = 0.3, 0.01
_MAX_SINGLE_ROWS = 0.02


def is_named_like_a_code(name: str) -> bool:
    """As `patientId`, `zip` and `Store No` are, and `number of stores` is not."""
    if not (words := list(name_words(name))):
        return False
    if words[-1] in _CODE_WORDS or words[0] == "id":
        return True
    return words[0] in _ENTITY_WORDS and set(words[1:]) <= _NUMBER_WORDS


def holds_whole_numbers(column: Column, cells: pl.Series) -> bool:
    """Plain ones: a number with a unit or with thousands marked is a quantity."""
    if column.type != "number" or column.spelling or column.notations:
        return False
    parts = cells.alias("").head(_GLANCE_ROWS), cells.alias("")
    return cells.dtype.is_integer() or all(
        ((part % 1 == 0) & (part.abs() < EXACT_INTEGERS)).all() for part in parts
    )


def find_codes(request: TrainingRequest, features: list[Column], frame: pl.DataFrame) -> list[str]:
    """The number features whose values matter to the target, though their order does not."""
    whole = [
        column.name
        for column in features
        if column.name not in (*request.transforms, *request.monotone, request.cv.column)
        and holds_whole_numbers(column, frame[column.name])
    ]
    if len(whole) > MAX_UNNAMED_COLUMNS:
        whole = list(filter(is_named_like_a_code, whole))
    residuals = Residuals(frame, features, request.target)
    levels = {name: residuals.sample[name].alias("").drop_nulls().n_unique() for name in whole}
    candidates = [
        name
        for name, count in levels.items()
        if count >= (_MIN_LEVELS if is_named_like_a_code(name) else _MIN_LEVELS_TO_JUDGE_ORDER)
        and count * _MIN_ROWS_A_LEVEL <= frame[name].count()
    ]
    # A patient's age is as erratic as the patient, so finer and surer labels have the first claim.
    candidates.sort(key=lambda name: (not is_named_like_a_code(name), -levels[name]))
    pending = [column.name for column in features if column.type == "category"]
    codes = []
    for name in candidates:
        while pending and not is_named_like_a_code(name):
            residuals.remove(pending.pop())
        if _is_a_code(name, residuals):
            codes.append(name)
            pending.append(name)
    return codes


def as_category(column: Column) -> Column:
    return Column(column.name, "category", missing=column.missing)


def as_labels(frame: pl.DataFrame, codes: list[str]) -> pl.DataFrame:
    if not codes:
        return frame
    return pl.DataFrame(
        [as_text(each.alias("")).alias(each.name) if each.name in codes else each for each in frame]
    )


def code_notice(name: str) -> Notice:
    detail = f"{quoted(name)} is used as a category: its values matter, but their order does not."
    return Notice(code="used_as_category", detail=detail, column=name)


def _is_a_code(name: str, residuals: Residuals) -> bool:
    effects = residuals.effects(name)
    if is_named_like_a_code(name):
        is_few = len(effects.counts) < _MIN_LEVELS_TO_JUDGE_ORDER
        return effects.share(_NAMED_CHANCE) > 0 and (is_few or effects.roughness > _NAMED_ROUGHNESS)
    is_new_value_rare = (effects.counts == 1).sum() <= _MAX_SINGLE_ROWS * effects.counts.sum()
    return bool(is_new_value_rare) and effects.is_erratic
