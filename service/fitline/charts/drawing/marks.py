"""One series on its axes."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from fitline.charts.chart import Panel, Series
from fitline.charts.drawing.style import COLOURS, SMALL_PT
from fitline.charts.formatting import figure

# More points than this are embedded in an SVG as an image, which keeps the file small.
_MAX_VECTOR_POINTS = 500
_BAND_ALPHA = 0.17


def draw_series(axes: Axes, series: Series, panel: Panel, is_small: bool) -> Artist:
    """Draw it, and return its handle for the legend."""
    x, y, low, high = (
        np.array(each, dtype=np.float64) for each in (series.x, series.y, series.low, series.high)
    )
    colour = COLOURS[series.tone]
    match series.mark:
        case "points" | "rings":
            clouds = [each.x for each in panel.series if each.mark in ("points", "rings")]
            points = sum(map(len, clouds))
            if panel.x.scale == "whole" and points > 10 * len(set().union(*clouds)):
                # Many rows on a few whole numbers would hide each other in thin stripes.
                x += np.random.default_rng(0).uniform(-0.2, 0.2, len(x))
            crowding = max(points * (4 if is_small else 1), 60) / 60
            size = max(6 * crowding**-0.17, 2) * (1.25 if series.tone == "accent" else 1)
            is_ring = series.mark == "rings"
            axes.plot(
                x,
                y,
                "o",
                color=colour,
                markerfacecolor="none" if is_ring else colour,
                markersize=size,
                markeredgewidth=0.8 if is_ring else 0,
                alpha=0.85 * (max(len(x), 150) / 150) ** -0.25,
                rasterized=len(x) > _MAX_VECTOR_POINTS,
            )
            fill = "none" if is_ring else colour
            return Line2D([], [], ls="", marker="o", markersize=5, color=colour, mfc=fill)
        case "line" | "curve" | "dashes":
            if len(low):
                axes.fill_between(x, low, high, color=colour, alpha=_BAND_ALPHA, linewidth=0)
            is_thin = series.mark != "line"
            return axes.plot(
                x,
                y,
                color=colour,
                linewidth=1.0 if is_thin else 1.8 if len(x) < 500 else 1.3,
                linestyle=(0, (4, 3)) if series.mark == "dashes" else "-",
                marker="o" if not is_thin and len(x) <= 15 else "",
                markersize=4,
                alpha=0.75 if series.mark == "curve" else 1,
                zorder=3 if is_thin else 4,
            )[0]
        case "band":
            axes.fill_between(x, low, high, color=colour, alpha=_BAND_ALPHA, linewidth=0)
            return Patch(color=colour, alpha=_BAND_ALPHA, linewidth=0)
        case "bins":
            axes.stairs(y, x, fill=True, color=colour, alpha=0.85, linewidth=0)
            parting = np.minimum(y[1:], y[:-1])
            axes.vlines(x[1:-1], 0, parting, color="white", linewidth=min(20 / len(x), 2))
            if series.tone == "accent":
                # A bin of a few rows among thousands has no height to see.
                middles = ((x[1:] + x[:-1]) / 2)[y > 0]
                axes.plot(middles, 0 * middles, "|", color=colour, markersize=6, clip_on=False)
        case "bars":
            axes.barh(y, x, height=0.68, color=colour, alpha=0.85, linewidth=0)
            if len(low):
                axes.hlines(y, low, high, color=COLOURS["ink"], linewidth=1.1)
            if not is_small:
                # Shares of one whole read best to the same last digit.
                last = 3 - int(np.log10(np.nanmax(np.abs(x), initial=0) or 1) // 1)
                _write_values(axes, x.round(last) if last < 300 else x, y)
        case "dots":
            if len(low):
                axes.hlines(y, low, high, color=colour, linewidth=3.5, alpha=0.35)
            (dots,) = axes.plot(
                x, y, "o", color=colour, markersize=4.5 if is_small else 6, zorder=5
            )
            if not is_small and panel.y.levels:
                _write_values(axes, x, y)
            return dots
    return Patch(color=colour, alpha=0.85, linewidth=0)


def _write_values(axes: Axes, values: np.ndarray, rows: np.ndarray) -> None:
    """In a column at the right."""
    for value, row in zip(values, rows, strict=True):
        if np.isfinite(value):
            axes.annotate(
                figure(value, 4),
                (1, row),
                (45, 0),
                xycoords=axes.get_yaxis_transform(),
                ha="right",
                textcoords="offset points",
                va="center",
                size=SMALL_PT,
            )
