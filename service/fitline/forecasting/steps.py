"""Finding the step of a table's times, and the seasons that go with it."""

from dataclasses import replace

import numpy as np

from fitline.errors import BadInput
from fitline.forecasting.request import STEP_PATTERN
from fitline.inference.compiled import Flags, Floats, Ints
from fitline.inference.series.grid import SECONDS_A_DAY, TimeGrid, Unit, first_days, ticks

HOUR, DAY, WEEK = 3600, SECONDS_A_DAY, 7 * SECONDS_A_DAY
_STEPS: dict[str, tuple[Unit, int]] = {
    "year": ("month", 12),
    "quarter": ("month", 3),
    "month": ("month", 1),
    "week": ("second", WEEK),
    "day": ("second", DAY),
    "hour": ("second", HOUR),
    "minute": ("second", 60),
    "second": ("second", 1),
}
# 1970 began on a Thursday.
_BUSINESS_DAYS = (0, 1, 4, 5, 6)
# A month may be dated by its first or last business day, which is this near to its usual day.
_DAYS_OF_GRACE = 4
_MIN_WEEKS_CLOSED, _CHANCE = 3, 0.05
_MIN_SEASONS = 1.25


def find_grid(times: Floats, differences: Floats, is_date: bool, step: str | None) -> TimeGrid:
    """From all the different times, and the differences between each series' consecutive ones."""
    if step is not None and not is_date:
        detail = "forecast.step: the step of a column of numbers is found from it. Leave it out."
        raise BadInput("bad_step", detail)
    unit, size = _parsed(step) if step else _usual_step(differences, is_date)
    phases = ticks(times, unit) % size
    phase = int(_commonest(phases))
    if unit == "month":
        return _dated_months(TimeGrid(unit, size, phase), times)
    if unit == "number":
        return TimeGrid(unit, size, phase)
    # Where daylight saving moves the times, a period starts at the earlier of the two.
    if size > 2 * HOUR and np.isin(phases, (phase, earlier := (phase - HOUR) % size)).all():
        phase = earlier if earlier in phases else phase
    if step and "business_day" in step:
        return TimeGrid(unit, size, phase, cycle=7, slots=_BUSINESS_DAYS)
    return _without_closed_steps(TimeGrid(unit, size, phase), times)


def _dated_months(grid: TimeGrid, times: Floats) -> TimeGrid:
    months, days = ticks(times, "month"), np.floor(times)
    gone, left = days - first_days(months), first_days(months + 1) - days
    is_at_end = np.median(left) <= _DAYS_OF_GRACE and np.ptp(left) <= np.ptp(gone)
    is_open = np.is_busday(days.astype(np.int64).astype("datetime64[D]"))
    avoids_weekends = bool(np.ptp(left if is_at_end else gone) and is_open.all())
    day = 30 if is_at_end else int(_commonest(gone))
    return replace(grid, day=day, avoids_weekends=avoids_weekends)


def _without_closed_steps(grid: TimeGrid, times: Floats) -> TimeGrid:
    """Steps of the week that never have a row, such as weekends or nights, are not periods."""
    weeks = np.ptp(times) / 7
    if grid.size >= WEEK or WEEK % grid.size or weeks < _MIN_WEEKS_CLOSED:
        return grid
    slots = np.unique(grid.periods(times) % (cycle := WEEK // grid.size))
    missing_share = max(1 - len(times) / (weeks * len(slots)), 0)
    is_chance = cycle * missing_share**weeks > _CHANCE
    if len(slots) == cycle or is_chance:
        return grid
    return replace(grid, cycle=cycle, slots=tuple(slots.tolist()))


def is_off_grid(grid: TimeGrid, times: Floats) -> Flags:
    distances = np.abs(times - grid.times(grid.periods(times)))
    if grid.unit == "month":
        return distances > _DAYS_OF_GRACE
    if grid.unit == "number":
        return distances > 0
    # Daylight saving moves a longer step's times by an hour.
    return ~np.isin(np.rint(distances * DAY), (0, HOUR) if grid.size > 2 * HOUR else 0)


def step_name(grid: TimeGrid) -> str:
    if grid.unit == "number":
        return str(grid.size)
    if (grid.size, grid.slots) == (DAY, _BUSINESS_DAYS):
        return "business_day"
    name, size = next(
        (name, size)
        for name, (unit, size) in _STEPS.items()
        if unit == grid.unit and grid.size % size == 0
    )
    return name if size == grid.size else f"{grid.size // size} {name}s"


def calendar_seasons(grid: TimeGrid, periods: int) -> tuple[int, ...]:
    """The two shortest of the day, week and year that a history of this many periods shows."""
    if grid.unit == "second":
        a_week = WEEK / grid.size * len(grid.slots) / grid.cycle
        open_days = len({(grid.phase + slot * grid.size) // DAY % 7 for slot in grid.slots})
        # A year of 52 weeks keeps each day on its day of the week.
        lengths = [a_week / (open_days if grid.cycle > 1 else 7), a_week, 52 * a_week]
    else:
        lengths = [12 / grid.size] if grid.unit == "month" else []
    whole = sorted({round(each) for each in lengths if abs(each - round(each)) < 1e-9})
    return tuple(each for each in whole if 1 < each <= periods / _MIN_SEASONS)[:2]


def usual_horizon(grid: TimeGrid) -> int:
    """For a job that gives none."""
    if grid.unit != "second":
        return max(12 // grid.size, 8 if grid.size < 12 else 5) if grid.unit == "month" else 5
    days = 91 if grid.size >= WEEK else 28 if grid.size >= DAY else 7 if grid.size >= HOUR else 1
    return int(np.clip(days * DAY / grid.size * len(grid.slots) / grid.cycle, 6, 168))


def _parsed(step: str) -> tuple[Unit, int]:
    match = STEP_PATTERN.fullmatch(step)
    assert match is not None
    if match[2] == "business_day" and match[1] not in (None, "1"):
        raise BadInput("bad_step", "forecast.step: business days go one at a time. Try 'week'.")
    unit, size = _STEPS[match[2].removeprefix("business_")]
    return unit, size * int(match[1] or 1)


def _usual_step(differences: Floats, is_date: bool) -> tuple[Unit, int]:
    """The commonest difference, unless many are shorter and it is only their multiple."""
    if not is_date:
        return "number", _base_of(np.rint(differences))
    if np.quantile(differences, 0.05) >= 28 - _DAYS_OF_GRACE and not _is_in_weeks(differences):
        return "month", _base_of(np.rint(differences / (365.25 / 12)))
    return "second", _base_of(np.rint(differences * DAY))


def _is_in_weeks(differences: Floats) -> bool:
    """As with periods of four weeks. Most months are not."""
    return bool(
        len(differences) > 1
        and np.mean(differences % 7 == 0) > 0.9
        and np.median(differences) < 360
    )


def _base_of(differences: Floats) -> int:
    usual, short = _commonest(differences), np.quantile(differences, 0.05, method="higher")
    return int(np.clip(short if short and usual % short == 0 else usual, 1, 2**40))


def _commonest(values: Floats | Ints) -> float:
    different, counts = np.unique(values, return_counts=True)
    return float(different[counts.argmax()])
