"""The regular times of a table of series, numbered by consecutive whole periods."""

from typing import Literal

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.serialization import stored

SECONDS_A_DAY = 86_400
# Far beyond any date, and far from where whole numbers overflow.
_MAX_TICKS = 2.0**52

Unit = Literal["second", "month", "number"]


@stored("TimeGrid")
class TimeGrid:
    """A period is `size` units long, and one of them starts `phase` units after 1970, or after 0.

    Times are raw values: days since 1970, or plain numbers such as years.
    """

    unit: Unit
    size: int
    phase: int
    day: int = 0
    """Of the month, from 0, on which a monthly period is dated. A shorter month gives its last."""
    avoids_weekends: bool = False
    """Whether that date moves to a business day: back from a month's last day, and else on."""
    cycle: int = 1
    slots: tuple[int, ...] = (0,)
    """Which steps of each `cycle` are periods. Business days are five of every seven."""

    def periods(self, times: Floats) -> Ints:
        """The period of each time. One in a closed step, such as a Sunday, gets the one before."""
        steps = (ticks(times, self.unit) - self.phase) // self.size
        if self.cycle == 1:
            return steps
        cycles, within = np.divmod(steps, self.cycle)
        periods: Ints = cycles * len(self.slots) + np.searchsorted(self.slots, within, "right") - 1
        return periods

    def times(self, periods: Ints) -> Floats:
        cycles, slots = np.divmod(periods, len(self.slots))
        starts = self.phase + self.size * (cycles * self.cycle + np.take(self.slots, slots))
        if self.unit == "month":
            days = np.minimum(first_days(starts) + self.day, first_days(starts + 1) - 1)
            if self.avoids_weekends:
                dates = days.astype(np.int64).astype("datetime64[D]")
                roll: Literal["backward", "forward"] = "backward" if self.day > 25 else "forward"
                days = np.busday_offset(dates, 0, roll).astype(np.float64)
            return days
        times: Floats = starts / (SECONDS_A_DAY if self.unit == "second" else 1)
        return times


def ticks(times: Floats, unit: Unit) -> Ints:
    """Times in whole units."""
    units = times * SECONDS_A_DAY if unit == "second" else times
    units = np.minimum(np.maximum(units, -_MAX_TICKS), _MAX_TICKS)
    if unit == "month":
        days = np.floor(units).astype(np.int64).astype("datetime64[D]")
        return days.astype("datetime64[M]").astype(np.int64)
    return np.rint(units).astype(np.int64)


def first_days(months: Ints) -> Floats:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.float64)
