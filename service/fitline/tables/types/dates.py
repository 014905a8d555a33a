"""How dates are spelt. A spelling is the strftime format of the day; any clock time may follow."""

import re
from datetime import datetime
from functools import lru_cache

import polars as pl

from fitline.errors import BadInput, quoted
from fitline.tables.cell_text import MAX_VALUE_LENGTH, MONTH, as_text, name_words, sample

ISO = "%Y-%m-%d"
SERIAL, UNIX = "serial", "unix"
"""A spreadsheet's count of days, and a count since 1970 of seconds or their 1000ths and so on."""

_OR = " or "
"""Joins both orders of day and month, for a column such as 1/1/2023, 1/1/2024."""
_SERIAL_OF_1970 = 25_569
_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# Words of a column's name: those that say it holds dates, that hint at it, and that deny it.
_DATE_WORDS = {"date", "datum", "fecha", "datetime", "timestamp", "yyyymmdd", "yyyymm", "ymd"}
_TIME_WORDS = {"time", "ts", "dt", "unix", "unixtime", "epoch", "created", "updated", "modified"}
_TIME_WORDS |= {"observed", "recorded", "logged", "posted", "tstamp", "stamp"}
_TIME_NAME = r"(?i)t|day|week|month|period|start|end|when|at|.*[ _]at|.*(?-i:[a-z]At)"
_AMOUNT_WORDS = {"id", "count", "total", "elapsed", "duration", "cpu", "per", "to", "bytes"}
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
_CLOCKS = ("", *(joint + time for joint in (" ", "T", ", ") for time in (*_TIMES, *_TIMES_OF_12)))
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
    cells = [cell for cell in cells[:: len(cells) // 25 + 1] if len(cell) <= MAX_VALUE_LENGTH]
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


def fits_numbers(numbers: pl.Series, name: str, is_asked: bool = False) -> str | None:
    """How numbers spell dates, where their name or their own pattern shows that they do."""
    first = numbers.first(ignore_nulls=True)
    if not isinstance(first, int | float) or not 20_000 <= first < 1e19:
        return None
    words, some = name_words(name), numbers.drop_nulls().head(1000).cast(pl.Float64).unique().sort()
    if some[0] < 0 or words & _AMOUNT_WORDS:
        return None
    is_named, has_time_name = is_asked or words & _DATE_WORDS, re.fullmatch(_TIME_NAME, name)
    is_hinted = is_named or has_time_name or words & _TIME_WORDS
    form = _DIGITS.get(len(digits := str(int(some[0]))))
    if form and digits >= "19" and some[-1] < 21 * 10 ** (len(digits) - 2):
        moments = convert(as_text(some), form)
        # Serial numbers may pass for the days of one month, but do not skip to the next.
        carries = moments.dt.truncate("1y" if form == "%Y%m" else "1mo").n_unique() > 1
        is_shown = len(some) >= 8 and carries
        if not moments.has_nulls() and (
            is_named or is_shown or ((is_hinted or "day" in words) and len(some) > 2)
        ):
            return form
    if numbers.is_between(20_000, 60_000).all():
        is_recent = has_time_name and len(name) > 1 and numbers.is_between(36_526, 50_000).all()
        return SERIAL if is_recent or (is_named and "timestamp" not in words) else None
    unit = 1000 ** (max(len(digits) - 8, 0) // 3)
    if not (numbers / unit).is_between(*((3e8, 4.2e9) if is_named else (9e8, 2.2e9))).all():
        return UNIX if is_asked else None
    # Few amounts are all a whole number of minutes apart.
    is_shown = len(some) >= 8 and (some.diff() % (60 * unit) == 0).all()
    is_long = ((numbers - some[0]).abs() >= 3600 * unit).any()
    return UNIX if is_named or (is_long and (is_hinted or is_shown)) else None


def first_year(moments: pl.Series, name: str) -> int:
    """The start of the century for two-digit years: they lie together, and not far ahead."""
    now, years = datetime.now().year, sorted(set((moments.dt.year() % 100).drop_nulls().unique()))
    if name_words(name) & {"birth", "born", "dob", "birthday", "birthdate"}:
        return now - 99
    span, start = min((max((year - first) % 100 for year in years), first) for first in years)
    is_future = name_words(name) & {"due", "expiry", "expires", "expiration", "maturity"}
    latest = now + (50 if is_future else 10) - span // 2
    start = latest - (latest - start) % 100
    return now - 99 if span > 90 else min(start, (start + max(start + span, now)) // 2 - 49)


def in_century(moments: pl.Series, first: int) -> pl.Series:
    centuries = (moments.dt.year() - first) // 100
    if not (centuries != 0).any():
        return moments
    return moments.dt.offset_by((-100 * centuries).cast(str) + "y")


def is_evenly_spaced(moments: pl.Series) -> bool:
    """Whether nearly all steps are alike, as months are, and none skips more than a weekend."""
    steps = moments.drop_nulls().unique().sort().diff().drop_nulls().dt.total_seconds()
    ratios = steps / (steps.min() or 1)
    return len(steps) >= 4 and (ratios < 3.5).all() and (ratios < 1.15).sum() >= 0.75 * len(steps)


def convert(text: pl.Series, spelling: str, first: int = 1970) -> pl.Series:
    """The moments in UTC, with null where a cell is neither spelt so nor an ISO date."""
    if _OR in spelling:
        one, other = (convert(text, day, first) for day in spelling.split(_OR, 1))
        return one.fill_null(other).set((one != other).fill_null(False), None)
    moments = _from_numbers(text, spelling)
    rows = (moments.is_null() & text.is_not_null()).arg_true()
    for day in dict.fromkeys((ISO if spelling in ("", SERIAL, UNIX) else spelling, ISO)):
        rest = text.gather(rows)
        if not len(rows) or not rest.str.contains(f"^{_shape(day)}").any():
            continue
        for clock in sorted(
            _CLOCKS, key=lambda each: not re.fullmatch(_shape(day + each), rest[0])
        ):
            shaped = rest.str.contains(f"^{_shape(day + clock)}$")
            if shaped.any():
                read = _parse(rest.filter(shaped), day + clock)
                moments.scatter(
                    rows.filter(shaped), in_century(read, first) if "%y" in day else read
                )
                rows, rest = rows.filter(~shaped), rest.filter(~shaped)
            if rows.is_empty():
                return moments
    return moments


def _from_numbers(text: pl.Series, spelling: str) -> pl.Series:
    if spelling not in (SERIAL, UNIX):
        return pl.Series("", [], dtype=pl.Datetime("us")).clear(len(text))
    count = text.cast(pl.Float64, strict=False)
    if spelling == SERIAL:
        micros = ((count - _SERIAL_OF_1970) * 86_400_000).round() * 1000
    else:
        micros = count * 1e6 / 1000.0 ** ((count.abs().log10() - 8) // 3).clip(0, 3)
    return in_range(micros.round().cast(pl.Int64, strict=False).cast(pl.Datetime("us")))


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
        if form.endswith("%H"):
            text, form = text + "00", form + "%M"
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
