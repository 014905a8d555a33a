"""A correlation matrix as coloured cells, with a count of outliers beside each row."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fitline.charts.chart import Correlations
from fitline.charts.drawing.axes import set_position
from fitline.charts.drawing.style import COLOURS, DIVERGING, INK, MARGIN, SMALL_PT, fitted, width_of
from fitline.charts.formatting import figure as formatted

_SIDE, _MAX_CELL, _MIN_WRITTEN_CELL = 7.2, 0.8, 0.36


def draw_heat_map(figure: Figure, correlations: Correlations) -> tuple[float, float]:
    count = len(correlations.columns)
    cell = min(_SIDE / count, _MAX_CELL)
    side, matrix = cell * count, np.array(correlations.matrix, dtype=np.float64)
    names = [fitted(name, 2.1, SMALL_PT) for name in correlations.columns]
    reach = max(width_of(name, SMALL_PT) for name in names) + 0.1
    left, bottom = MARGIN + reach, MARGIN + 0.72 * reach + 0.1

    axes = figure.add_axes((0, 0, 1, 1))
    set_position(axes, left, bottom, side, side)
    edges = np.arange(count + 1) - 0.5
    cells = axes.pcolormesh(edges, edges, matrix, cmap=DIVERGING, vmin=-1, vmax=1, rasterized=True)
    for lines in (axes.hlines, axes.vlines):
        lines(edges, edges[0], edges[-1], color="white", linewidth=1)
    axes.set(xlim=(edges[0], edges[-1]), ylim=(edges[-1], edges[0]))
    axes.set_xticks(range(count), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(count), names)
    axes.tick_params(length=0, labelcolor=INK)
    axes.spines["bottom"].set_visible(False)
    if cell >= _MIN_WRITTEN_CELL:
        _write_cells(axes, matrix)
    _mark(axes, correlations, cell)

    key = figure.add_axes((0, 0, 1, 1))
    set_position(key, left + side + 0.95, bottom + side - min(side, 2.4), 0.12, min(side, 2.4))
    figure.colorbar(cells, cax=key, ticks=[-1, 0, 1])
    key.spines[:].set_visible(False)
    return left + side + 1.35 + MARGIN, bottom + side + 0.25


def _write_cells(axes: Axes, matrix: np.ndarray) -> None:
    for row, column in np.argwhere(~np.isnan(matrix)):
        value = matrix[row, column]
        text = f"{round(value, 2) + 0.0:.2f}".replace("-", "−")
        colour = "white" if abs(value) > 0.72 else INK
        axes.text(column, row, text, ha="center", va="center", size=7.5, color=colour)


def _mark(axes: Axes, correlations: Correlations, cell: float) -> None:
    """Box the collinear pairs, and count each row's outliers."""
    positions = {name: number for number, name in enumerate(correlations.columns)}
    for pair in correlations.collinear:
        if positions.keys() >= set(pair.columns):
            first, second = (positions[name] - 0.45 for name in pair.columns)
            for corner in ((first, second), (second, first)):
                axes.add_artist(Rectangle(corner, 0.9, 0.9, fill=False, ec=INK, lw=1.4, zorder=3))
    counts = {positions[e.column]: e.count for e in correlations.outliers if e.column in positions}
    notes: dict[float, str] = {row: formatted(count) for row, count in counts.items()}
    if notes:
        notes[-0.5 - 0.1 / cell] = "outliers"
    right = len(positions) - 0.5 + 0.65 / cell
    for row, note in notes.items():
        axes.text(right, row, note, ha="right", va="center", size=SMALL_PT, color=COLOURS["accent"])
