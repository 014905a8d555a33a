"""Kinds of parameter, and reports, that several regressors share."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field, JsonValue

from fitline.errors import Notice
from fitline.inference.compiled import Ints
from fitline.learning.preprocessing.encoding import EncodedData

Count = Annotated[int, Field(ge=1, le=10_000_000)]
Share = Annotated[float, Field(gt=0, le=1)]
Positive = Annotated[float, Field(gt=0, le=1e200)]
Penalty = Annotated[float, Field(ge=0, le=1e200)]

# These keep a model's JSON small.
MAX_ROWS_LISTED = 20_000
MAX_LOSSES_LISTED = 1000
# Just under the largest float32.
MAX_FLOAT32 = 1e38
# Under a log link, Newton's step for a leaf whose rows are far from their predictions overshoots.
MAX_LOG_STEP = 3.0


def rounded(value: float) -> float:
    """A value for a default search, short enough to read and to type back."""
    return float(f"{value:.3g}")


def resolve_count(amount: float, total: int) -> int:
    """scikit-learn's rule: a whole number is a count, and a float is a share of the total."""
    return min(amount, total) if isinstance(amount, int) else max(round(amount * total), 1)


def resolve_max_features(max_features: float | str | None, width: int) -> int:
    """How many columns a tree's split chooses from, by scikit-learn's rule."""
    if isinstance(max_features, str):
        return max(math.isqrt(width) if max_features == "sqrt" else int(math.log2(width)), 1)
    if isinstance(max_features, float):
        return max(int(max_features * width), 1)
    return min(max_features or width, width)


def mean_weight(encoded: EncodedData) -> float:
    return 1.0 if encoded.weights is None else float(encoded.weights.mean())


def row_details(label: str, indices: Ints, encoded: EncodedData) -> dict[str, JsonValue]:
    """The count of these encoded rows, and the first ones' row numbers in the dataset."""
    numbers = np.sort(encoded.data.row_numbers[encoded.rows[indices]])
    return {f"{label}_count": len(numbers), f"{label}_rows": numbers[:MAX_ROWS_LISTED].tolist()}


def convergence_warnings(
    converged: bool, name: str, remedy: str = "Raise max_iter"
) -> list[Notice]:
    detail = f"'{name}' reached max_iter while its fit was still improving. {remedy}."
    return [] if converged else [Notice(code="not_converged", detail=detail)]
