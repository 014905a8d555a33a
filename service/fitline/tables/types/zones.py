"""Keeping times on their local clock, so that 08:00 is 08:00 on both sides of daylight saving."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from fitline.errors import BadInput, quoted

UTC, LOCAL, MIXED = "UTC", "local", "mixed"
"""In the last two a time keeps its own clock: the column had no offsets, or several places'."""

# One zone for each set of rules of daylight saving that is in wide use.
_CITIES = {
    "Europe": "London Berlin Helsinki",
    "America": "New_York Chicago Denver Los_Angeles Anchorage Halifax St_Johns Santiago Sao_Paulo",
    "Australia": "Sydney Adelaide",
    "Pacific": "Auckland",
    "Asia": "Jerusalem",
    "Africa": "Cairo",
}
_ZONES = [f"{region}/{city}" for region, cities in _CITIES.items() for city in cities.split()]
_HAS_OFFSET = r"[:T][0-9.]+ ?(?:Z|UTC|GMT|[-+][0-9:]{2,5})$"
_MINUTE = pl.Series([60_000_000]).cast(pl.Duration("us"))


def own_clocks(cells: pl.Series, moments: pl.Series) -> pl.Series:
    """The clock time in each cell that has an offset, whose `moments` are in UTC. Else null."""
    if zone := getattr(cells.dtype, "time_zone", None):
        return _clocks(moments, zone)
    if cells.dtype != pl.String or not (has_offset := cells.str.contains(_HAS_OFFSET)).any():
        return moments.clear(len(moments))
    ends = cells.str.tail(6).set(~has_offset.fill_null(False), None)
    minutes = {end: offset_minutes(end) for end in ends.drop_nulls().unique()}
    return moments + ends.replace_strict(minutes, default=None) * _MINUTE


def find(cells: pl.Series, moments: pl.Series, clocks: pl.Series) -> tuple[str, ...]:
    """The zone of a column's clock, then the others that it may be in another season."""
    if "/" in (zone := getattr(cells.dtype, "time_zone", None) or "") and "Etc" not in zone:
        return (zone,)
    moments, clocks = moments.filter(clocks.is_not_null()), clocks.drop_nulls()
    offsets = set((clocks - moments).unique().dt.total_minutes())
    if offsets <= {0}:
        return (UTC,) if offsets else (LOCAL,)
    # A zone may fit only without the rows that were written in UTC.
    for rows in (clocks.is_not_null(), clocks != moments):
        some, shown = (each.filter(rows)[:: rows.sum() // 2000 + 1] for each in (moments, clocks))
        fits = tuple(zone for zone in _ZONES if _clocks(some, zone).equals(shown))
        if len(offsets) == 1:
            hours, minutes = divmod(abs(min(offsets)), 60)
            return (f"{'-' if min(offsets) < 0 else '+'}{hours:02}:{minutes:02}", *fits)
        if fits:
            return fits[:1]
        offsets -= {0}
    return (MIXED,)


def localise(moments: pl.Series, clocks: pl.Series, zones: tuple[str, ...]) -> pl.Series:
    """A time keeps its own clock where one of the zones shows that, or else takes the first's."""
    if zones in ((), (UTC,)) or not clocks.count():
        return moments
    if zones[0] in (LOCAL, MIXED):
        return clocks.fill_null(moments)
    shown = [_clocks(moments, zone) for zone in zones]
    is_own = pl.select(pl.any_horizontal(each == clocks for each in shown)).to_series()
    return clocks.zip_with(is_own.fill_null(True), shown[0]).fill_null(moments)


def localise_one(moment: datetime, zones: tuple[str, ...]) -> datetime:
    """`localise` without a series, which would take a hundred times as long."""
    own = moment.replace(tzinfo=None)
    if (offset := moment.utcoffset()) is None or zones in ((LOCAL,), (MIXED,)):
        return own
    offsets = [
        moment.astimezone(ZoneInfo(zone)).utcoffset() or timedelta()
        if "/" in zone
        else timedelta(minutes=offset_minutes(zone))
        for zone in zones or (UTC,)
    ]
    return own if offset in offsets else own - offset + offsets[0]


def in_utc(clocks: pl.Series, zone: str) -> pl.Series:
    """The inverse of a zone's clock. In the hour that is shown twice, the later moment."""
    near = clocks - (_clocks(clocks, zone) - clocks)
    return clocks - (_clocks(near, zone) - near)


def offset_minutes(text: str) -> int:
    """Of the offset that ends a text, such as +05:30. It is 0 for Z."""
    match = re.search(r"([-+])(\d\d):?(\d\d)?$", text)
    return int(f"{match[1]}1") * (60 * int(match[2]) + int(match[3] or 0)) if match else 0


def _clocks(moments: pl.Series, zone: str) -> pl.Series:
    if zone[0] in "+-" or zone == UTC:
        return moments + offset_minutes(zone) * _MINUTE
    try:
        return moments.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    except pl.exceptions.ComputeError:
        detail = f"Our reader does not know the time zone {quoted(zone)}. Save the times in UTC."
        raise BadInput("unsupported_file", detail) from None
