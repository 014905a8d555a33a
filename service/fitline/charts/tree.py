"""The top of a fitted tree, with its questions in the user's own columns and units."""

import numpy as np

from fitline.charts.chart import Chart, Node
from fitline.charts.formatting import counted, figure, shortened
from fitline.charts.model_view import ModelView
from fitline.errors import BadInput
from fitline.inference.compiled import Flags, Ints
from fitline.inference.encoder import CENTRE, OP, SCALE, SOURCE, A, B, Encoder, Op
from fitline.inference.forms import Trees
from fitline.inference.schema import Feature
from fitline.inference.transforms import TargetTransform, Transform
from fitline.learning.preprocessing.categories import FIRST_LEVEL_SLOT
from fitline.learning.preprocessing.terms import CALENDAR

DEPTH, MAX_DEPTH = 3, 5
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MAX_LIST_LENGTH = 28
_IS_EMPTY = "is empty"

Turn = tuple[int, float, bool]
"""A split's encoded column and threshold, and whether the way down went right."""


def tree(view: ModelView, number: int = 0, depth: int = DEPTH) -> Chart:
    (component,) = view.predictor.components
    trees, sample = component.form, view.reference.sample
    assert isinstance(trees, Trees)
    if number >= (count := len(trees.roots)):
        raise BadInput("no_such_tree", f"tree: the model has {counted(count, 'tree')}, from 0.")
    sources = component.encoder.sources(sample.matrix)
    encoded, links = component.encoder.apply_steps(sources), trees.nodes.view(np.uint32)
    weights = np.ones(len(encoded)) if sample.weights is None else sample.weights
    nodes: list[Node] = []
    cut_short = []

    def visit(at: int, rows: Ints, path: list[Turn], parent: int | None, is_yes: bool) -> None:
        (column, left), threshold = links[at, :2].tolist(), float(trees.nodes[at, 1])
        node = Node(
            parent=parent,
            answer=None if parent is None else "yes" if is_yes else "no",
            feature=None,
            question=None,
            share=len(rows) / len(encoded),
            value=np.average(sample.target[rows], weights=weights[rows])
            if weights[rows].any()
            else None,
        )
        nodes.append(node)
        if left == at:
            if count == 1:
                node.value = component.target.inverse(np.array([trees.base + threshold]))[0]
        elif len(path) == depth:
            cut_short.append(at)
        else:
            source = int(component.encoder.steps[column, SOURCE])
            feature = view.predictor.schema.sources[source]
            node.feature = feature.name
            node.question, yes_is_right = _question(
                feature, component.encoder, column, threshold, path
            )
            goes_right, index = encoded[rows, column] > threshold, len(nodes) - 1
            missing_say_yes = np.isnan(sources[rows, source]) & (goes_right == yes_is_right)
            if missing_say_yes.any() and node.question != _IS_EMPTY:
                node.question += ", or empty"
            for side in (yes_is_right, not yes_is_right):
                turns = [*path, (column, threshold, side)]
                visit(left + side, rows[goes_right == side], turns, index, side == yes_is_right)

    visit(int(trees.roots[number]), np.arange(len(encoded)), [], None, True)
    caption = f"Each box has the mean {view.target} of the training rows that reach it."
    if cut_short:
        caption += f" The tree goes on past the {counted(depth, 'level')} shown."
    if count > 1:
        caption += f" A prediction combines all {count:,} trees."
    title = "The tree" if count == 1 else f"Tree {number} of the model"
    return Chart(title=f"{title} for {view.target}", caption=caption, tree=nodes)


def _question(
    feature: Feature, encoder: Encoder, column: int, threshold: float, path: list[Turn]
) -> tuple[str, bool]:
    """A split as words that follow the feature's name, and whether "yes" is its right side."""
    step = encoder.steps[column]
    op, a, b, limit = Op(int(step[OP])), step[A], step[B], threshold * step[SCALE] + step[CENTRE]
    if op == Op.IS_MISSING:
        return _IS_EMPTY, True
    if op == Op.LOOKUP:
        table = encoder.tables[int(a) + FIRST_LEVEL_SLOT :][: len(feature.levels)]
        levels = (table - step[CENTRE]) / step[SCALE]
        comes_here = np.ones(len(levels), dtype=bool)
        for _, earlier, went_right in (turn for turn in path if turn[0] == column):
            comes_here &= (levels > earlier) == went_right
        return _levels(
            np.array(feature.levels, dtype=object)[comes_here], levels[comes_here] > threshold
        )
    if op == Op.TOTAL:
        return f"and the other texts' add up to ≤ {figure(limit, 4)}", False
    if op == Op.CYCLE:
        return _cycle(a, limit), False
    if feature.type == "boolean":
        return "is true", True
    if op == Op.TRANSFORM:
        is_reversed = a == Transform.RECIPROCAL
        if is_reversed and feature.low < 0 < feature.high:
            return f"has a reciprocal ≤ {figure(limit, 5)}", False
        raw = TargetTransform(int(a), b).inverse(np.array([limit]))[0]
        return f"{'≥' if is_reversed else '≤'} {_formatted(feature, raw)}", False
    return f"≤ {_formatted(feature, limit)}", False


def _formatted(feature: Feature, raw: float) -> str:
    if feature.type == "datetime":
        return str(feature.value(round(raw * 1440) / 1440)).replace("T", " ").removesuffix(":00")
    if feature.type == "time":
        return str(feature.value(raw)).removesuffix(":00")
    # Enough digits to tell a thousand steps across the feature's range apart.
    return figure(raw, 4 + int(np.log10(1 + abs(raw) / (feature.high - feature.low))))


def _levels(levels: np.ndarray, goes_right: Flags) -> tuple[str, bool]:
    """Name the side that has fewer levels."""
    is_right = bool(goes_right.sum() < len(goes_right) / 2)
    names = levels[goes_right == is_right].tolist()
    if not names:
        return _IS_EMPTY, is_right
    if len(names) == 1:
        return f"is {names[0]}", is_right
    if len(every := f"is {', '.join(names[:-1])} or {names[-1]}") <= _MAX_LIST_LENGTH:
        return every, is_right
    return f"is {shortened(names[0], 14)} or {counted(len(names) - 1, 'other')}", is_right


def _cycle(period: float, limit: float) -> str:
    if period == CALENDAR["time_of_day"]:
        return "is by {:02d}:{:02d} in the day".format(*divmod(int(limit * 1440), 60))
    if period == CALENDAR["day_of_week"]:
        return f"is by {_DAYS[int(limit) % 7]} in the week"
    if period == CALENDAR["day_of_year"]:
        return f"is by day {int(limit) + 1} of the year"
    return f"is ≤ {figure(limit)} into a cycle of {figure(period)}"
