"""The known columns as features: how far each is from what it was when the lags were taken."""

import numpy as np

from fitline.inference.compiled import INDEXES, MATRIX, Floats, Ints, compiled
from fitline.inference.series.history import History, Queries
from fitline.inference.series.windows import seasonal_lag

_SEASONAL_LAGS = 4
_SAMPLES = 101


def known_changes(history: History, queries: Queries, columns: tuple[int, ...]) -> Floats:
    """Of these columns, and of their squares, since demand rises in both heat and cold."""
    asked = queries.series, queries.origins, queries.steps, queries.known
    seasons = np.array(history.seasons or (1,))
    return _changes(history.known, history.offsets, seasons, np.array(columns, np.int64), *asked)


@compiled(MATRIX, INDEXES, INDEXES, INDEXES, INDEXES, INDEXES, INDEXES, MATRIX)
def _changes(
    known: Floats,
    offsets: Ints,
    seasons: Ints,
    columns: Ints,
    series: Ints,
    origins: Ints,
    steps: Ints,
    planned: Floats,
) -> Floats:
    """From the last value, recent ones, the last season's, and those of the longest seasons."""
    changes, season = np.empty((len(series), len(columns), 4, 2)), seasons[0]
    for index, column in enumerate(columns):
        for row, own in enumerate(series):
            origin, at = origins[row], origins[row] + steps[row]
            x = known[offsets[own] : offsets[own] + origin + 1, column]
            sample = x[:: 1 + 2 * (origin // (2 * _SAMPLES))]
            # A price counts by its relative change, and a switch as it is.
            centre = sample.mean()
            unit = centre if sample.min() > 0 else 1.0
            recent = x[-max(2 * season, 8) :]
            lag, far = seasonal_lag(at, origin, season), seasonal_lag(at, origin, seasons[-1])
            usual = x[lag:][:1] if lag >= 0 else recent
            longer = x[far :: -seasons[-1]][:_SEASONAL_LAGS] if far >= 0 else usual
            value = (planned[row, column] - centre) / unit
            for which, past in enumerate((x[-1:], recent, usual, longer)):
                total = squares = 0.0
                for each in past:
                    total += (each - centre) / unit
                    squares += ((each - centre) / unit) ** 2
                changes[row, index, which] = (
                    value - total / len(past),
                    value**2 - squares / len(past),
                )
    return changes.reshape(len(series), 8 * len(columns))
