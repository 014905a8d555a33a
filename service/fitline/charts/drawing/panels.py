"""Panels in a grid, under one legend."""

import math

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.charts.chart import Panel
from fitline.charts.drawing.axes import set_position, set_ticks
from fitline.charts.drawing.marks import draw_series
from fitline.charts.drawing.style import (
    GREY,
    INK,
    MARGIN,
    SMALL_PT,
    TEXT_PT,
    WIDTH,
    fitted,
    width_of,
)

_SPACING, _LINE, _LEVEL_HEIGHT = 0.25, 0.2, 0.27
# By the number of panels across: the figure's width, and a panel's height.
_SIZES = {1: (WIDTH, 4.4), 2: (10.0, 3.5), 3: (10.5, 2.5), 4: (11.5, 1.55)}


def draw_panels(figure: Figure, panels: list[Panel]) -> tuple[float, float]:
    across = len(panels) if len(panels) <= 3 else 2 if len(panels) == 4 else 3 + (len(panels) > 9)
    down = math.ceil(len(panels) / across)
    width, height = _SIZES[across]
    if down > 1 and across < 4:
        height *= 0.8
    if across == 1 and (levels := panels[0].y.levels):
        height = _LEVEL_HEIGHT * len(levels) + 0.3
    cell = (width - 2 * MARGIN - _SPACING * (across - 1)) / across
    below = _LINE * (1.3 + any(panel.x.label for panel in panels))
    above = _LINE * (any(p.title for p in panels) + any(p.note for p in panels) + 0.3)
    pitch = below + height + above + 0.12

    handles: dict[str, Artist] = {}
    every = [figure.add_axes((0, 0, 1, 1)) for _ in panels]
    for axes, panel in zip(every, panels, strict=True):
        handles = _draw_all_series(axes, panel, is_small=across > 2) | handles
    _share_ranges(every, panels)
    for number, (axes, panel) in enumerate(zip(every, panels, strict=True)):
        row, column = divmod(number, across)
        left, bottom = MARGIN + column * (cell + _SPACING), 0.2 + (down - 1 - row) * pitch + below
        indent = _label(axes, panel, cell, height)
        has_values = across <= 2 and panel.y.levels is not None
        set_position(
            axes, left + indent, bottom, cell - indent - (0.65 if has_values else 0.08), height
        )
        _head(figure, panel, left, bottom + height + above - _LINE + 0.04, cell)

    top = 0.08 + down * pitch
    if len(handles) > 1 and any(len(panel.series) > 1 for panel in panels):
        order = list(dict.fromkeys(series.name for panel in panels for series in panel.series))
        figure.legend(
            [handles[name] for name in order],
            [fitted(name, 2.6, SMALL_PT) for name in order],
            loc="lower left",
            bbox_to_anchor=(MARGIN, top + 0.1),
            bbox_transform=figure.dpi_scale_trans,
            ncols=len(order),
            borderpad=0,
            borderaxespad=0,
            handlelength=1.5,
            handletextpad=0.5,
            columnspacing=1.5,
        )
        top += 0.27
    return width, top


def _draw_all_series(axes: Axes, panel: Panel, is_small: bool) -> dict[str, Artist]:
    if panel.x.scale == "log":
        axes.set_xscale("log")
    if panel.y.scale == "log":
        axes.set_yscale("log")
    return {each.name: draw_series(axes, each, panel, is_small) for each in panel.series}


def _share_ranges(every: list[Axes], panels: list[Panel]) -> None:
    mpl_axes = []
    for axes, panel in zip(every, panels, strict=True):
        axes.autoscale_view()
        if panel.x.limits:
            axes.set_xlim(panel.x.limits)
        mpl_axes += [axes.xaxis] * panel.x.shared + [axes.yaxis] * panel.y.shared
    ends = [end for mpl_axis in mpl_axes for end in mpl_axis.get_view_interval()]
    for mpl_axis in mpl_axes:
        mpl_axis.set_view_interval(min(ends), max(ends), ignore=True)


def _label(axes: Axes, panel: Panel, cell: float, height: float) -> float:
    """Label both axes, and return the room that this takes at the left."""
    if (levels := panel.y.levels) is not None:
        names = [fitted(level, 0.36 * cell, SMALL_PT) for level in levels]
        axes.set_yticks(range(len(names)), names, color=INK)
        axes.set_ylim(len(names) - 0.4, -0.6)
    else:
        names = set_ticks(axes.yaxis, panel.y, max(int(height * 1.8), 5))
    indent = max((width_of(name, SMALL_PT) for name in names), default=0) + 0.08
    if panel.y.label:
        indent += _LINE + 0.04
        axes.set_ylabel(fitted(panel.y.label, height + 0.2, SMALL_PT), size=SMALL_PT)
    indent = max(indent, 0.38)
    room = cell - indent - (0.8 if panel.x.scale == "date" else 0)
    axes.set_xlabel(fitted(panel.x.label, room, SMALL_PT), size=SMALL_PT)
    set_ticks(axes.xaxis, panel.x, max(int((cell - indent) * 1.3), 5))
    axes.grid(axis="y" if levels is None else "x")
    return indent


def _head(figure: Figure, panel: Panel, left: float, top: float, cell: float) -> None:
    inches = figure.dpi_scale_trans
    title = fitted(panel.title, cell, TEXT_PT, bold=True)
    figure.text(left, top, title, weight="bold", transform=inches)
    note = fitted(panel.note, cell, SMALL_PT)
    figure.text(left, top - _LINE + 0.03, note, size=SMALL_PT, color=GREY, transform=inches)
