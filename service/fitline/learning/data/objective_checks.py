"""What an objective, an exposure and monotone constraints need of a table."""

import numpy as np

from fitline.errors import BadInput, quoted
from fitline.inference.compiled import Flags, Floats
from fitline.learning.data.arrays import Data
from fitline.tables.columns import ORDERED


def check_objective(data: Data) -> None:
    _check_target(data)
    _check_exposure(data)
    _check_monotone(data)


def _check_target(data: Data) -> None:
    objective, target = data.objective, data.target
    if not objective.power:
        return
    is_gamma = objective.name == "gamma"
    if where := _first_of(target <= 0 if is_gamma else target < 0, target, data):
        way_out = "tweedie, which takes zeros" if target.min() == 0 else "squared_error"
        raise BadInput(
            "target_out_of_domain",
            f"objective: {objective.name} needs a target {'above' if is_gamma else 'of at least'} "
            f"0, and {quoted(data.request.target)} is {where}. Mend that, or use {way_out}.",
        )


def _check_exposure(data: Data) -> None:
    if data.exposure is None:
        return
    values = data.matrix[:, data.exposure]
    if where := _first_of(~(values > 0), values, data):
        raise BadInput(
            "bad_exposure",
            f"exposure: {quoted(data.request.exposure)} must be above 0, and is {where}. "
            "Mend or remove such rows.",
        )


def _check_monotone(data: Data) -> None:
    types = {feature.name: feature.type for feature in data.schema.features}
    for name in data.request.monotone:
        if name not in types or name == data.request.exposure:
            detail = f"monotone: {quoted(name)} is not a feature of this job."
            raise BadInput("bad_monotone", detail)
        if types[name] not in (*ORDERED, "boolean"):
            raise BadInput(
                "bad_monotone",
                f"monotone: {quoted(name)} is a {types[name]} column, whose values have no order. "
                "Constrain a number, a date or a boolean, or give its levels as numbers.",
            )


def _first_of(is_bad: Flags, values: Floats, data: Data) -> str | None:
    if not len(rows := np.flatnonzero(is_bad)):
        return None
    first = rows[0]
    value = "empty" if np.isnan(values[first]) else f"{values[first]:g}"
    is_own_table = first in data.test_rows and data.request.test and data.request.test.dataset
    table = " of test.dataset" if is_own_table else ""
    others = f" (the first of {len(rows):,} such rows)" if len(rows) > 1 else ""
    return f"{value} in row {data.row_numbers[first]}{table}{others}"
