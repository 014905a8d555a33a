"""Columns that are constant but for floating-point rounding, which scaling would magnify."""

import numpy as np
import polars as pl

from fitline.inference.compiled import Floats

# Of a value's size: what a few sums and quotients leave in double precision, and in single.
RELATIVE_ROUNDING, _SINGLE_ROUNDING = 1e-12, 4e-7
_MAX_SINGLE_VALUES, _MIN_ROWS_A_VALUE = 6, 4
# What is left of `a + b - a - b` is a small multiple of a power of two, as no measurement is.
_MAX_RESIDUE, _RESIDUE_STEP = 1e-9, 2.0**-60
_GLANCE_ROWS = 64


def without_rounding_noise(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame, with one value in each column that varies by rounding alone."""
    columns = frame.get_columns()
    for index, cells in enumerate(columns):
        if not cells.dtype.is_float() or _plainly_varies(cells.head(_GLANCE_ROWS).to_numpy()):
            continue
        values = cells.to_numpy()
        if is_rounding_noise(known := values[~np.isnan(values)]):
            constant = np.where(np.isnan(values), np.nan, np.median(known))
            columns[index] = pl.Series(cells.name, constant, nan_to_null=True)
    return pl.DataFrame(columns)


def is_rounding_noise(values: Floats) -> bool:
    """Whether the values differ, and only by rounding. Whole numbers are exact."""
    if not len(values) or not (spread := np.ptp(values)) or (values % 1 == 0).all():
        return False
    size = np.abs(values).max()
    if spread <= RELATIVE_ROUNDING * size:
        return True
    if spread <= _SINGLE_ROUNDING * size:
        return len(np.unique(values)) <= min(_MAX_SINGLE_VALUES, len(values) / _MIN_ROWS_A_VALUE)
    if size > _MAX_RESIDUE:
        return False
    steps = values / _RESIDUE_STEP
    return np.allclose(steps, steps.round(), rtol=1e-14, atol=0)


def _plainly_varies(values: Floats) -> bool:
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    return bool(high - low > max(_SINGLE_ROUNDING * max(-low, high), 2 * _MAX_RESIDUE))
