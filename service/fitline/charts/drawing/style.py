"""The colours and fonts that every picture shares."""

from functools import lru_cache
from typing import Any

from matplotlib.colors import LinearSegmentedColormap
from matplotlib.font_manager import FontProperties, get_font_names
from matplotlib.textpath import text_to_path

from fitline.charts.chart import Tone
from fitline.charts.formatting import printable, shortened

INK, GREY, RULE = "#1f2933", "#616e7c", "#e6eaee"
# Blue, orange and green that stay apart for colour-blind readers.
COLOURS: dict[Tone, str] = {
    "main": "#2b6cb0",
    "accent": "#dd6b20",
    "second": "#1b9e77",
    "muted": "#9aa5b1",
    "ink": INK,
}
DIVERGING = LinearSegmentedColormap.from_list(
    "diverging", ["#c05612", "#f3b687", "#fafafa", "#93bbe3", "#235a96"]
).with_extremes(bad=RULE)

WIDTH, MARGIN, DPI = 9.0, 0.25, 150
TITLE_PT, TEXT_PT, SMALL_PT = 13.0, 9.5, 8.5

_WIDE_SCRIPTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS")
SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,
    "text.color": INK,
    "font.size": TEXT_PT,
    "font.family": ["sans-serif", *sorted(set(_WIDE_SCRIPTS) & set(get_font_names()))],
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "svg.fonttype": "none",
    "svg.hashsalt": "fitline",
    "axes.axisbelow": True,
    "axes.edgecolor": "#b8c1cb",
    "axes.labelcolor": GREY,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.xmargin": 0.03,
    "grid.color": RULE,
    "legend.frameon": False,
    "legend.fontsize": SMALL_PT,
    "xtick.color": "#b8c1cb",
    "xtick.labelcolor": GREY,
    "xtick.labelsize": SMALL_PT,
    "ytick.labelcolor": GREY,
    "ytick.labelsize": SMALL_PT,
    "ytick.major.size": 0,
    "ytick.minor.size": 0,
}


@lru_cache(maxsize=4096)
def width_of(text: str, points: float, bold: bool = False) -> float:
    font = FontProperties(size=points, weight="bold" if bold else "normal")
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]) / 72


def fitted(text: str, inches: float, points: float = TEXT_PT, bold: bool = False) -> str:
    """A user's text, safe to draw and no wider than `inches`."""
    whole = shown = printable(shortened(text, 200))
    while len(shown) > 2 and (width := width_of(shown, points, bold)) > inches:
        shown = shortened(whole, max(min(int(len(shown) * inches / width), len(shown) - 1), 2))
    return shown
