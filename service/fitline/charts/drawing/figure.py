"""A whole picture: its title and caption, over a body of panels, a map or a tree."""

import io
import textwrap
import warnings

from matplotlib import rc_context
from matplotlib.figure import Figure

from fitline.charts.chart import Chart, Format
from fitline.charts.drawing.heat_map import draw_heat_map
from fitline.charts.drawing.panels import draw_panels
from fitline.charts.drawing.style import (
    DPI,
    GREY,
    MARGIN,
    SETTINGS,
    TEXT_PT,
    TITLE_PT,
    WIDTH,
    fitted,
    width_of,
)
from fitline.charts.drawing.tree import draw_tree
from fitline.charts.formatting import printable

_TITLE_HEIGHT, _LINE_HEIGHT = 0.28, 0.19


def draw(chart: Chart, format: Format) -> bytes:
    with rc_context(SETTINGS), warnings.catch_warnings():
        # An SVG leaves text to its viewer's fonts, and a PNG shows a box for a missing letter.
        warnings.filterwarnings("ignore", message="Glyph|Matplotlib currently does not support")
        file = io.BytesIO()
        unsigned = {"Date": None, "Creator": None} if format == "svg" else {"Software": None}
        figure_of(chart).savefig(file, format=format, metadata=unsigned)
    return file.getvalue()


def figure_of(chart: Chart) -> Figure:
    """Each body is placed in inches from the bottom left, and says how much room it took."""
    figure = Figure(dpi=DPI)
    if chart.correlations is not None:
        width, height = draw_heat_map(figure, chart.correlations)
    elif chart.tree is not None:
        width, height = draw_tree(figure, chart.tree)
    else:
        width, height = draw_panels(figure, chart.panels)
    width = max(width, WIDTH)
    room, caption = width - 2 * MARGIN, printable(chart.caption)
    letters = int(0.96 * len(caption) * room / (width_of(caption, TEXT_PT) or 1))
    lines = [(line, TEXT_PT, False, GREY) for line in textwrap.wrap(caption, max(letters, 1))]
    for text, points, bold, colour in [*reversed(lines), (chart.title, TITLE_PT, True, None)]:
        figure.text(
            MARGIN,
            height + (0.18 if bold else 0.12),
            fitted(text, room, points, bold),
            size=points,
            weight="bold" if bold else "normal",
            color=colour,
            transform=figure.dpi_scale_trans,
        )
        height += _TITLE_HEIGHT if bold else _LINE_HEIGHT
    # Axes keep their position in inches, since each has a locator that says so.
    figure.set_size_inches(width, height + MARGIN)
    return figure
