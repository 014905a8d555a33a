"""How a dataset's columns move together, and which rows are outliers."""

from collections.abc import Sequence

import numpy as np

from fitline.charts.chart import Chart, CollinearPair, Correlations, Outliers
from fitline.charts.columns import (
    OUTLIER_Z,
    Columns,
    are_outliers,
    is_numeric,
    numbers_of,
    z_scores,
)
from fitline.charts.formatting import counted, shortened
from fitline.errors import BadInput
from fitline.inference.compiled import Floats, Ints
from fitline.learning.data.arrays import some_of

COLLINEAR = 0.8
MAX_COLUMNS, MAX_DRAWN_COLUMNS = 300, 40
MAX_CELLS = 20_000_000
MAX_PAIRS, MAX_OUTLIER_ROWS = 1000, 20
_CELLS_AT_ONCE = 1_000_000


def correlations(
    table: Columns,
    names: Sequence[str] = (),
    target: str | None = None,
    threshold: float = COLLINEAR,
    z: float = OUTLIER_Z,
    limit: int = MAX_COLUMNS,
) -> Correlations:
    """Past `limit` columns, the matrix keeps those most correlated with the target or any."""
    wanted = [column for column in table.chosen(names) if is_numeric(column)]
    if target is not None:
        wanted = [*(each for each in wanted if each.name != target), table.target(target)]
    rows = some_of(np.arange(table.rows), MAX_CELLS // max(len(wanted), 1))
    scores, outliers = np.empty((len(wanted), len(rows))), []
    for index, (column, cells) in enumerate(table.read(wanted)):
        every = z_scores(numbers_of(column, cells))
        scores[index] = every[rows]
        if len(found := np.flatnonzero(are_outliers(column, every, z))):
            farthest = found[np.argsort(-np.abs(every[found]), kind="stable")[:MAX_OUTLIER_ROWS]]
            outliers.append(Outliers(column=column.name, count=len(found), rows=farthest.tolist()))

    matrix = _pairwise(scores)
    strengths = np.nan_to_num(np.abs(matrix))
    # Rounding must not hide a perfect pair from a threshold of 1.
    firsts, seconds = np.nonzero(np.triu(strengths >= threshold - 1e-12, 1))
    strongest = np.argsort(-strengths[firsts, seconds], kind="stable")[:MAX_PAIRS]
    kept = _most_correlated(strengths, target is not None, limit)
    return Correlations(
        columns=[wanted[index].name for index in kept],
        matrix=list(matrix[np.ix_(kept, kept)]),
        rows=len(rows),
        columns_left_out=len(wanted) - len(kept),
        collinear=[
            CollinearPair(columns=(wanted[a].name, wanted[b].name), correlation=matrix[a, b])
            for a, b in zip(firsts[strongest], seconds[strongest], strict=True)
        ],
        outliers=outliers,
    )


def correlation_map(table: Columns, names: Sequence[str] = (), target: str | None = None) -> Chart:
    found = correlations(table, names, target, limit=MAX_DRAWN_COLUMNS)
    if not found.columns:
        detail = "Correlations need number, boolean or date columns, and there are none."
        raise BadInput("no_numeric_columns", detail)
    sampled = "" if found.rows == table.rows else "a sample of "
    caption = f"Pearson's correlation over {sampled}{counted(found.rows, 'row')}. "
    if found.columns_left_out:
        other = "another" if target is None else shortened(target)
        every = len(found.columns) + found.columns_left_out
        caption += f"Of {every:,} columns, the {len(found.columns)} most correlated with {other}. "
    if found.collinear:
        caption += f"Boxes mark collinear pairs, at {COLLINEAR:g} or more either way. "
    else:
        caption += f"No pair is collinear, at {COLLINEAR:g} or more. "
    if found.outliers:
        caption += f"Outliers are rows more than {OUTLIER_Z:g} standard deviations from the mean."
    return Chart(title="How the columns move together", caption=caption.strip(), correlations=found)


@np.errstate(all="ignore")
def _pairwise(scores: Floats) -> Floats:
    """Correlations between the rows of `scores`, each pair over the values that both have."""
    has_missing = np.isnan(scores.sum(axis=1))
    # The columns with no missing values share one pattern of known values, which is put first.
    patterns = np.cumsum(has_missing) * has_missing
    products, counts = np.zeros((len(scores),) * 2), np.zeros((1 + has_missing.sum(),) * 2)
    sums, squares = np.zeros((2, len(scores), len(counts)))
    step = _CELLS_AT_ONCE // max(len(scores), 1)
    for start in range(0, scores.shape[1], step):
        block = scores[:, start : start + step].copy()
        known = np.vstack([np.ones(block.shape[1]), ~np.isnan(block[has_missing])])
        block[has_missing] = np.nan_to_num(block[has_missing])
        products += block @ block.T
        counts += known @ known.T
        sums += block @ known.T
        squares += np.square(block) @ known.T
    counts, sums, squares = counts[patterns][:, patterns], sums[:, patterns], squares[:, patterns]
    spreads = squares - np.square(sums) / counts
    spreads[spreads <= 1e-12 * squares] = np.nan
    matrix: Floats = (products - sums * sums.T / counts) / np.sqrt(spreads * spreads.T)
    np.fill_diagonal(matrix, np.rint(matrix.diagonal()))
    return matrix.clip(-1, 1)


def _most_correlated(strengths: Floats, has_target: bool, limit: int) -> Ints:
    if len(strengths) <= limit:
        return np.arange(len(strengths))
    scores = (
        strengths[-1].copy() if has_target else (strengths - np.eye(len(strengths))).max(axis=1)
    )
    scores[-1] += has_target
    return np.sort(np.argsort(-scores, kind="stable")[:limit])
