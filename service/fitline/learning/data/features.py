"""Which columns of a table a job learns from."""

import polars as pl

from fitline.errors import BadInput, Notice, quoted, suggest
from fitline.learning.request import MIN_ROWS_TO_BLEND, TrainingRequest
from fitline.tables.cell_text import name_words
from fitline.tables.columns import ORDERED, QUANTITIES, Column

_ID_WORDS = {"id", "ids", "idx", "uuid", "guid", "key", "pk", "rowid", "rownum", "rownames"}
_COUNTER_WORDS = {"row", "record", "serial", "sl", "sr", "s", "line", "unnamed", "instant", "obs"}
_NUMBER_WORDS = {"no", "nr", "num", "number", "index"}
# An id may repeat now and then, as when a house is sold twice.
_DISTINCT_SHARE_OF_AN_ID = 0.9
_CODE, _GLANCE_ROWS = r"^[[:graph:]]*[0-9][[:graph:]]*$", 1000


def find_column(columns: list[Column], name: str, role: str) -> Column:
    """The column that the request's field `role` names."""
    for column in columns:
        if column.name == name.strip():
            return column
    hint = suggest(name, (column.name for column in columns))
    code = "unknown_target" if role == "target" else "unknown_column"
    raise BadInput(code, f"{role}: the dataset has no column {quoted(name)}. {hint}")


def require_numbers(column: Column, role: str) -> Column:
    if column.type not in QUANTITIES:
        wanted = "duration" if column.type == "time" else "number"
        raise BadInput(
            "target_not_numeric" if role == "target" else "column_not_numeric",
            f"{role}: {quoted(column.name)} is a {column.type} column, and numbers are needed. "
            f"Choose another, or upload the file with ?type={column.name}:{wanted}.",
        )
    return column


def with_exact_names(request: TrainingRequest, columns: list[Column]) -> TrainingRequest:
    """The request with every column name checked, and spelt as the table spells it."""

    def exact(name: str, role: str) -> str:
        return find_column(columns, name, role).name

    def numeric(name: str, role: str) -> str:
        return require_numbers(find_column(columns, name, role), role).name

    cv, features, weights = request.cv, request.features, request.weights
    exposure = request.exposure
    if cv.column is not None:
        cv = cv.model_copy(update={"column": exact(cv.column, "cv.column")})
    return request.model_copy(
        update={
            "target": numeric(request.target, "target"),
            "features": features and [exact(name, "features") for name in features],
            "exclude": [exact(name, "exclude") for name in request.exclude],
            "weights": None if weights is None else numeric(weights, "weights"),
            "exposure": None if exposure is None else numeric(exposure, "exposure"),
            "monotone": {exact(name, "monotone"): way for name, way in request.monotone.items()},
            "transforms": {numeric(n, "transforms"): how for n, how in request.transforms.items()},
            "cv": cv,
        }
    )


def choose_features(
    request: TrainingRequest, columns: list[Column], frame: pl.DataFrame, testable: list[str]
) -> tuple[list[Column], list[Notice]]:
    """The features in the table's order, and a notice for each column left out unasked.

    `auto` also gets the texts that it is to try, of the columns that its test rows have.
    """
    if request.exposure == request.target:
        raise BadInput("bad_exposure", f"exposure: {quoted(request.target)} is the target.")
    roles = {
        request.weights: "holds the weights",
        request.exposure: "is the exposure",
        request.target: "is the target",
    }
    if request.cv.method != "time":
        roles.setdefault(request.cv.column, "sets the folds")
    named, excluded = set(request.features or ()), set(request.exclude)
    for name in named & roles.keys():
        raise BadInput("bad_feature", f"features: {quoted(name)} {roles[name]}, so leave it out.")

    texts = [each.name for each in columns if each.type == "text" and each.name not in excluded]
    may_try = request.is_auto and len(frame) >= MIN_ROWS_TO_BLEND
    tried = [name for name in texts if may_try and name in testable and _has_words(frame[name])]
    features, notices = [], []
    for column in columns:
        if column.name in roles or column.name in excluded or (named and column.name not in named):
            continue
        cells = frame.get_column(column.name).alias("")
        if not named and (reason := _why_unusable(column, cells, column.name in tried)):
            detail = f"{quoted(column.name)} is left out: {reason}. Name it in features to keep it."
            notices.append(Notice(code="column_left_out", detail=detail, column=column.name))
        else:
            features.append(column)
    if not features:
        reasons = " ".join(notice.detail for notice in notices[:5])
        raise BadInput("no_features", f"No column is left to learn from. {reasons}".strip())
    for name in request.transforms.keys() - {request.target, *(f.name for f in features)}:
        raise BadInput("bad_transform", f"transforms: {quoted(name)} is not a feature of this job.")
    return features, notices


def _why_unusable(column: Column, cells: pl.Series, is_tried: bool) -> str | None:
    present = len(cells) - cells.null_count()
    if not present:
        return "it is empty"
    # One category and missing values, as in a column of ticks, still tells rows apart.
    if cells.min() == cells.max() and (present == len(cells) or column.type in ORDERED):
        return "it is constant"
    if _is_named_like_an_id(column.name) and _is_a_label_a_row(cells.drop_nulls()):
        return "it is a row id"
    if column.type == "text" and not is_tried:
        return "it is free text"
    if column.type == "category" and cells.n_unique() == len(cells):
        return "every row has a different value"
    return None


def _has_words(cells: pl.Series) -> bool:
    """Unlike `ORD-00017`, whose number would only tell how the file is sorted."""
    sample = cells.alias("").drop_nulls().head(_GLANCE_ROWS)
    return sample.str.contains(_CODE).sum() < _DISTINCT_SHARE_OF_AN_ID * len(sample)


def _is_named_like_an_id(name: str) -> bool:
    if not (words := list(name_words(name))):
        return name == "#"
    if words[-1] in _ID_WORDS or words[0] == "id":
        return True
    # "Row" and "serial no" name a row; "week number" and "price index" are measurements.
    return set(words) <= _COUNTER_WORDS | _NUMBER_WORDS and words not in (["s"], ["sr"], ["sl"])


def _is_a_label_a_row(cells: pl.Series) -> bool:
    is_whole = cells.dtype == pl.String or (cells.dtype.is_numeric() and (cells % 1 == 0).all())
    return is_whole and cells.n_unique() >= _DISTINCT_SHARE_OF_AN_ID * len(cells)
