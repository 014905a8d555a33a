"""How times of day and durations are spelt. A duration is read as seconds."""

import re
from datetime import time

import polars as pl

from fitline.tables.cell_text import MAX_VALUE_LENGTH, name_words, sample
from fitline.tables.columns import ColumnType
from fitline.tables.table import DTYPES

CLOCK = "h:mm:ss"
PAIRS = {"%H:%M": "h:mm", "%M:%S": "m:ss"}
"""What a duration such as 1:30 may be, by the `date_format` that says so."""
DIGITS = "hmm"
"""A time of day such as 930."""

_TIME = re.compile(
    r"(\d\d?)(?:[:.h]([0-5]\d)(?:[:.]([0-5]\d)(?:\.(\d+))?)?|(?= ?[ap]\.?m))"
    r" ?(?:([ap])\.?m\.?)?(?:z|[-+]\d\d:\d\d)?"
)
_CLOCK = re.compile(r"(-?)(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)")
_PAST_A_DAY = r"^(-\d+|2[5-9]|[3-9]\d|\d{3,}):\d"
_DAYS = re.compile(r"(-?\d+)(?: days?,? \+?|d |[.:](?=\d\d:\d\d:))")
_UNITS = {"d(?:ays?)?": 86_400, "h(?:ours?|rs?)?": 3600, "m(?:in(?:ute)?s?)?": 60}
_UNITS["s(?:ec(?:ond)?s?)?"] = 1
_SPELT_OUT = re.compile("".join(rf"(?:(\d+(?:\.\d+)?) ?{unit}[, ]*)?" for unit in _UNITS))
_HOURS = {"hours", "hrs", "hh", "h", "worked", "sleep", "flight", "overtime", "marathon"}
_MINUTES = {"lap", "laptime", "pace", "split", "mm", "min", "minutes", "song", "track"}
_LENGTHS = {"duration", "elapsed", "length", "runtime", "wait", "spent", "taken", "delay", "total"}
_LENGTHS |= {"finish", "race", "travel", "response", "cycle", "processing"}
_MOMENTS = {"start", "end", "at", "begin", "departure", "arrival", "clock"}


def fits_time(text: pl.Series, name: str) -> list[str]:
    words = name_words(name)
    cells = [cell for cell in sample(text) if re.search(r"(?i):|[ap]\.?m|\.\d\d\.|\dh\d", cell)]
    hours = [read.hour for read in map(time_of_day, cells) if read]
    # Times that all lie within the first hours, or run past 24:00, are lengths of time.
    is_length = words & (_HOURS | _MINUTES | _LENGTHS) or max(hours, default=0) < 2
    if not hours or (is_length and not words & _MOMENTS) or text.str.contains(_PAST_A_DAY).any():
        return []
    return [CLOCK]


def fits_duration(text: pl.Series, name: str, given: str | None) -> list[str]:
    cells = [cell for cell in sample(text) if re.search(r"[:P]|\d ?[dhms]", cell)]
    cells = [cell for cell in cells if duration(cell, CLOCK) is not None]
    pairs, words = [cell for cell in cells if cell.count(":") == 1], name_words(name)
    # With one unit throughout, such as `90 min`, they are numbers. 1:10 and 1:50 are ratios.
    units = {unit for cell in cells for unit in re.findall(r"\d ?([dhms])", cell)}
    is_shown = any(re.search(r"^P|:", cell) and not re.fullmatch(r"1:\d\d", cell) for cell in cells)
    if len(units) < 2 and not is_shown and not (pairs and words & (_HOURS | _MINUTES | _LENGTHS)):
        return []
    if not pairs or given in PAIRS:
        return [PAIRS.get(given or "", CLOCK)]
    is_hours = words & _HOURS or all(re.match(r"-?([01]\d|2[0-3]):\d\d$", cell) for cell in pairs)
    is_minutes = words & _MINUTES or any(cell.count(":") > 1 for cell in cells) or not is_hours
    return ["m:ss" if is_minutes else "h:mm"]


def time_of_day(cell: str, spelling: str = "") -> time | None:
    if spelling == DIGITS and cell.isdecimal():
        cell = f"{cell[:-2]:0>1}:{cell[-2:]:0>2}"
    if not (match := _TIME.fullmatch(cell.lower())) or int(match[1]) > (12 if match[5] else 24):
        return None
    hours = int(match[1]) % 12 + 12 * (match[5] == "p") if match[5] else int(match[1]) % 24
    return time(hours, int(match[2] or 0), int(match[3] or 0), int(f"{match[4] or 0:0<6}"[:6]))


def duration(cell: str, spelling: str) -> float | None:
    cell = re.sub(r"^p(\d+d)?(?:t|$)", r"\1", cell.lower())
    if not 0 < len(cell) <= MAX_VALUE_LENGTH:
        return None
    if re.fullmatch(r"-?\d+(\.\d+)?", cell):
        return float(cell)
    if match := _SPELT_OUT.fullmatch(cell):
        counts = zip(match.groups("0"), _UNITS.values(), strict=True)
        return sum(float(count) * seconds for count, seconds in counts)
    days = _DAYS.match(cell)
    if not (match := _CLOCK.fullmatch(cell, days.end() if days else 0)):
        return None
    seconds = int(match[2] or 0) * 3600 + int(match[3]) * 60 + float(match[4])
    if not match[2] and spelling != "m:ss" and "." not in match[4]:
        seconds *= 60
    return (-seconds if match[1] else seconds) + (int(days[1]) * 86_400 if days else 0)


READERS = {"time": time_of_day, "duration": duration}


def convert(text: pl.Series, spelling: str, kind: ColumnType) -> pl.Series:
    cells = text.drop_nulls().unique()
    read = pl.Series([READERS[kind](cell, spelling) for cell in cells], dtype=DTYPES[kind])
    return text.replace_strict(cells, read, default=None, return_dtype=DTYPES[kind])
