"""How dates are spelt. A spelling is the strftime format of the day; any clock time may follow."""

import re
from datetime import datetime
from functools import lru_cache

import polars as pl

from fitline.errors import BadInput, quoted
from fitline.tables.text import LONGEST_VALUE, MONTH, sample

ISO = "%Y-%m-%d"
COMPACT = "%Y%m%d"
SERIAL = "serial"
"""A spreadsheet's count of days."""

_OR = " or "
"""Joins both orders of day and month, for a column such as 1/1/2023, 1/1/2024."""
_SERIAL_OF_1970 = 25_569
_DAY_US = 86_400_000_000
_DAYS = (
    *(ISO, "%Y/%m/%d", "%Y.%m.%d", "%Y%m%dT%H%M%S", "%d.%m.%Y", "%d.%m.%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d-%m-%y", "%m-%d-%y", "%m.%d.%Y"),
    *("%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%d %B %y", "%d/%B/%Y", "%d%B%Y", "%d. %B %Y"),
    *("%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y", "%A, %d %B %Y", "%Y-%B-%d"),
    *("%Y-%m", "%Y/%m", "%m/%Y", "%B %Y", "%B-%Y", "%B-%y", "%Y %B"),
)
_MAY_BE_DATE = re.compile(rf"\d[-/.]\d+[-/.]|^\d+[-/]\d|\dT\d|(?i:{MONTH})")
_TIMES = ("%H:%M:%S%.f", "%H:%M", "%H:%M:%S%.f%#z", "%H:%M%#z", "%H:%M:%S%.f UTC")
_TIMES_OF_12 = ("%I:%M:%S %p", "%I:%M %p", "%H.%M.%S", "%H:%M:%S GMT")
_CLOCKS = ("", *(gap + time for gap in (" ", "T", ", ") for time in (*_TIMES, *_TIMES_OF_12)))
# The parser alone is too lenient: it would take the 24 of 1/2/24 for the year 24.
_SHAPES = {
    **dict.fromkeys(("%d", "%m", "%H", "%I", "%M", "%S"), "[0-9]{1,2}"),
    **dict.fromkeys(("%B", "%b"), f"(?i:{MONTH})"),
    **dict.fromkeys(("%A", "%a", "%p"), "[A-Za-z]{2,9}"),
    "%Y": "[0-9]{4}",
    "%y": "[0-9]{2}",
    "%.f": r"(?:\.[0-9]+)?",
    "%#z": " ?(?:Z|[-+][0-9:]{2,5})",
    " ": " *",
}


def fits(text: pl.Series, given: str | None = None) -> list[str]:
    """The format that reads most cells, or both orders of day and month where nothing decides."""
    cells = sample(text)
    cells = [cell for cell in cells[:: len(cells) // 25 + 1] if len(cell) <= LONGEST_VALUE]
    if given and any(_starts_as(given, cell) for cell in cells) and convert(text, given).count():
        return [given]
    cells = list(filter(_MAY_BE_DATE.search, cells))
    days = [day for day in _DAYS if any(_starts_as(day, cell) for cell in cells)]
    if len(days) < 2:
        return days
    read = {day: convert(text, day) for day in days}
    best = max(read, key=lambda day: read[day].count())
    rival = _other_order(best)
    if rival not in read:
        return [best]
    if (read[best].is_null() & read[rival].is_not_null()).any():
        return [best, rival]
    # Between points the day comes first the world over.
    if read[best].count() > read[rival].count() or "." in best:
        return [best]
    return [best + _OR + rival] if read[best].equals(read[rival]) else [best, rival]


def convert(text: pl.Series, spelling: str) -> pl.Series:
    """The moments in UTC, with null where a cell is neither spelt so nor an ISO date."""
    if _OR in spelling:
        one, other = (convert(text, day) for day in spelling.split(_OR, 1))
        return one.fill_null(other).set((one != other).fill_null(False), None)
    moments = pl.Series("", [], dtype=pl.Datetime("us")).clear(len(text))
    if spelling == SERIAL:
        days = text.cast(pl.Float64, strict=False) - _SERIAL_OF_1970
        micros = (days * (_DAY_US / 1000)).round() * 1000
        moments = in_range(micros.cast(pl.Int64, strict=False).cast(pl.Datetime("us")))
    rows = (moments.is_null() & text.is_not_null()).arg_true()
    for day in dict.fromkeys((ISO if spelling in ("", SERIAL) else spelling, ISO)):
        rest = text.gather(rows)
        for clock in _CLOCKS if len(rows) and rest.str.contains(f"^{_shape(day)}").any() else ():
            shaped = rest.str.contains(f"^{_shape(day + clock)}$")
            if shaped.any():
                moments.scatter(rows.filter(shaped), _parse(rest.filter(shaped), day + clock))
                rows, rest = rows.filter(~shaped), rest.filter(~shaped)
            if rows.is_empty():
                return moments
    return moments


def in_range(moments: pl.Series) -> pl.Series:
    """Null for the moments that Python, and so JSON, cannot hold."""
    inside = moments.is_between(datetime.min, datetime.max)
    return moments if inside.all() else moments.set(~inside.fill_null(True), None)


def is_day_first(spelling: str) -> bool | None:
    """None where the spelling says nothing of how its writer orders day and month."""
    is_ordered = re.match(r"%d\W%m|%m\W%d", spelling) and _OR not in spelling
    return spelling.startswith("%d") if is_ordered else None


def _other_order(day: str) -> str:
    return day[3:5] + day[2] + day[:2] + day[5:] if is_day_first(day) is not None else ""


def _parse(text: pl.Series, form: str) -> pl.Series:
    try:
        form = form.replace(".%f", "%.f")
        moments = text.str.to_datetime(form, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        detail = f"The date_format {quoted(form)} cannot be used. Write it like '%d/%m/%Y %H:%M'."
        raise BadInput("invalid_option", detail) from error
    return in_range(moments.dt.replace_time_zone(None))


def _starts_as(day: str, cell: str) -> bool:
    return re.match(f"{_shape(day)}(?:$|[T, ]+[0-9]{{1,2}}[:.][0-9])", cell) is not None


@lru_cache(maxsize=1024)
def _shape(form: str) -> str:
    """A pattern for the text that a format describes."""
    tokens = re.findall(r"%[-.#:_\d]*.|.", form)
    return "".join(
        _SHAPES.get(token.replace("%-", "%")) or (r"\S+" if len(token) > 1 else re.escape(token))
        for token in tokens
    )
