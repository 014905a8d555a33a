"""Axes placed in inches, with ticks that a person would write."""

from collections.abc import Sequence
from typing import Any

import matplotlib.dates
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis as MplAxis
from matplotlib.axis import XAxis
from matplotlib.transforms import Bbox, TransformedBbox

from fitline.charts.chart import Axis
from fitline.charts.formatting import tick

_MAX_BRIEF_LENGTH = 6
_CLOCK_STEPS = (1, 5, 15, 30, 60, 120, 180, 360)  # In minutes.
_FIRST_DAY, _LAST_DAY = -719_162.0, 2_932_896.0  # The years 1 and 9999.


def set_position(axes: Axes, left: float, bottom: float, width: float, height: float) -> None:
    """Pin axes in inches from the bottom left, whatever size the figure ends with."""
    figure, box = axes.figure, Bbox.from_bounds(left, bottom, width, height)
    axes.set_axes_locator(
        lambda *_: TransformedBbox(box, figure.dpi_scale_trans - figure.transSubfigure).frozen()
    )


def set_ticks(mpl_axis: MplAxis, axis: Axis, limit: int) -> list[str]:
    """Fix about `most` ticks on an axis whose data is drawn, and return their labels."""
    low, high = sorted(mpl_axis.get_view_interval())
    labels: Sequence[str]
    if axis.scale == "date":
        low, high = max(low, _FIRST_DAY), min(high, _LAST_DAY)
        mpl_axis.set_view_interval(low, high, ignore=True)
        dates: Any = matplotlib.dates  # It has no annotations.
        calendar = dates.AutoDateLocator(minticks=max(limit // 2, 2), maxticks=limit + 3)
        calendar.set_axis(mpl_axis)
        positions = [each for each in calendar() if low <= each <= high]
        formatter = dates.ConciseDateFormatter(calendar)
        labels = formatter.format_ticks(positions)
        if shared := formatter.get_offset():
            mpl_axis.set_label_text(f"{mpl_axis.get_label_text()} ({shared})".strip())
    elif axis.scale == "time":
        minutes = next((each for each in _CLOCK_STEPS if 60 * each * limit >= high - low), 720)
        positions = [each for each in range(0, 86_401, 60 * minutes) if low <= each <= high]
        labels = [f"{each // 3600:02}:{each // 60 % 60:02}" for each in positions]
    else:
        positions = list(_locator(axis, low, high, limit).tick_values(low, high))
        positions = [each for each in positions if low <= each <= high]
        is_log = axis.scale == "log"
        labels = [tick(each, each if is_log else max(-low, high)) for each in positions]
        if any(len(label) > _MAX_BRIEF_LENGTH for label in labels):
            labels = [tick(each, 0) for each in positions]
    # Long labels need more room, so keep fewer of them.
    crowding = sum(len(label) + 2 for label in labels) if isinstance(mpl_axis, XAxis) else 0
    stride = 1 + crowding // (7 * limit + 1)
    mpl_axis.set_ticks(positions[::stride], labels[::stride])
    mpl_axis.set_minor_locator(ticker.NullLocator())
    return list(labels)


def _locator(axis: Axis, low: float, high: float, limit: int) -> ticker.Locator:
    if axis.scale == "log" and high > 5 * low:
        steps = (1.0,) if high > 200 * low else (1.0, 2.0, 5.0)
        return ticker.LogLocator(subs=steps, numticks=limit + 3)
    return ticker.MaxNLocator(limit, steps=[1, 2, 5, 10], integer=axis.scale == "whole")
