"""A tree from left to right, which leaves room for long names."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path

from fitline.charts.chart import Node
from fitline.charts.drawing.axes import set_position
from fitline.charts.drawing.style import COLOURS, DIVERGING, GREY, MARGIN, SMALL_PT, fitted
from fitline.charts.formatting import figure as formatted

_BOX_WIDTH, _BOX_HEIGHT, _ACROSS, _DOWN, _LINE = 2.15, 0.58, 2.7, 0.68, 0.165


def draw_tree(figure: Figure, nodes: list[Node]) -> tuple[float, float]:
    xs, ys = _positions(nodes)
    width, height = max(xs) + _BOX_WIDTH + 0.02, max(ys) + _DOWN / 2
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.02, width), ylim=(height, 0))
    set_position(axes, MARGIN, MARGIN, width, height)
    axes.set_axis_off()
    middle = nodes[0].value or 0.0
    reach = 1.9 * max(abs(node.value - middle) for node in nodes if node.value is not None) or 1.0
    shade = Normalize(-reach, reach)
    for node, x, y in zip(nodes, xs, ys, strict=True):
        if node.parent is not None:
            _branch(axes, node, (xs[node.parent] + _BOX_WIDTH, ys[node.parent]), (x, y))
        fill = DIVERGING(float(shade(0 if node.value is None else node.value - middle)))
        corner = x, y - _BOX_HEIGHT / 2
        style = "round,pad=0,rounding_size=0.06"
        axes.add_artist(
            FancyBboxPatch(corner, _BOX_WIDTH, _BOX_HEIGHT, style, fc=fill, ec="#b8c1cb", lw=0.7)
        )
        _write(axes, node, x + 0.09, y)
    return width + 2 * MARGIN, height + MARGIN


def _positions(nodes: list[Node]) -> tuple[list[float], list[float]]:
    """Nodes come depth first. Each end takes the next row, and a parent sits between its two."""
    xs: list[float] = []
    children: list[list[int]] = [[] for _ in nodes]
    for number, node in enumerate(nodes):
        xs.append(0 if node.parent is None else xs[node.parent] + _ACROSS)
        if node.parent is not None:
            children[node.parent].append(number)
    ys = (np.cumsum([not below for below in children]) - 0.5) * _DOWN
    for number in reversed(range(len(nodes))):
        if children[number]:
            ys[number] = ys[children[number]].mean()
    return xs, ys.tolist()


def _branch(axes: Axes, node: Node, start: tuple[float, float], end: tuple[float, float]) -> None:
    middle = (start[0] + end[0]) / 2
    bend = Path(
        [start, (middle, start[1]), (middle, end[1]), end], [Path.MOVETO] + [Path.CURVE4] * 3
    )
    thickness = 0.7 + 7 * node.share
    axes.add_artist(
        PathPatch(bend, fill=False, ec=COLOURS["muted"], lw=thickness, alpha=0.6, zorder=0)
    )
    beside = end[1] + (0.13 if end[1] > start[1] else -0.13)
    axes.text(end[0] - 0.04, beside, str(node.answer), ha="right", va="center", size=8, color=GREY)


def _write(axes: Axes, node: Node, x: float, y: float) -> None:
    value = "" if node.value is None else formatted(node.value, 4)
    share = f"{formatted(100 * node.share, 2)}% of rows"
    if node.feature is None:
        lines = [value, share]
    else:
        lines = [node.feature, f"{node.question}?", " · ".join(filter(None, (value, share)))]
    for number, line in enumerate(lines):
        is_first, is_last = number == 0, number == len(lines) - 1
        axes.text(
            x,
            y + (number - (len(lines) - 1) / 2) * _LINE,
            fitted(line, _BOX_WIDTH - 0.18, SMALL_PT, is_first),
            va="center",
            size=SMALL_PT,
            weight="bold" if is_first else "normal",
            color="#3e4c59" if is_last else None,
        )
