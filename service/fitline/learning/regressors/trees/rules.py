"""A decision tree as text, in the user's names and units."""

import heapq
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fitline.errors import listed
from fitline.inference.compiled import Flags
from fitline.inference.encoder import Op
from fitline.inference.transforms import TargetTransform, Transform
from fitline.learning.preprocessing.categories import FIRST_LEVEL_SLOT, MISSING_SLOT
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.terms import Term

if TYPE_CHECKING:
    from fitline.learning.regressors.trees.fitted_tree import FittedTree

# Seven full levels, which is about 400 lines of text.
MAX_SPLITS = 127
_INDENT = "    "
Reaching = dict[int, Flags]
"""For each category that has been split on, which of its slots come this way."""


def tree_rules(tree: "FittedTree", encoded: EncodedData) -> str:
    """Nested `if` lines. Of a large tree, only the splits that most rows meet are written."""
    written = _busiest_splits(tree)
    values = encoded.target.inverse(np.ascontiguousarray(tree.value))
    spread = float(np.ptp(values))

    def lines(node: int, reaching: Reaching) -> Iterator[str]:
        if node not in written:
            rows = int(tree.n_samples[node])
            rest = ", split further" if tree.left[node] >= 0 else ""
            value = _number(values[node], spread)
            yield f"{encoded.data.request.target} = {value} ({rows:,} row{'s' * (rows != 1)}{rest})"
            return
        sides = _sides(encoded, encoded.terms[tree.feature[node]], tree.threshold[node], reaching)
        children = tree.left[node], tree.right[node]
        for (condition, narrowed), child in zip(sides, children, strict=True):
            yield f"if {condition}:"
            yield from (_INDENT + line for line in lines(child, narrowed))

    return "\n".join(lines(0, {}))


def _busiest_splits(tree: "FittedTree") -> set[int]:
    chosen: set[int] = set()
    heap = [(0, 0)]
    while heap and len(chosen) < MAX_SPLITS:
        _, node = heapq.heappop(heap)
        if tree.left[node] >= 0:
            chosen.add(node)
            for child in (tree.left[node], tree.right[node]):
                heapq.heappush(heap, (-tree.n_samples[child], child))
    return chosen


def _sides(
    encoded: EncodedData, term: Term, threshold: float, reaching: Reaching
) -> list[tuple[str, Reaching]]:
    """The condition for going left, and that for going right."""
    feature = encoded.data.schema.sources[term.source]
    has_missing, cut = encoded.data.has_missing[term.source], threshold * term.scale + term.centre
    if term.table is not None:
        names = ["(missing)", "", *feature.levels]
        known = np.arange(len(names)) >= FIRST_LEVEL_SLOT
        known[MISSING_SLOT] = has_missing
        slots = reaching.get(term.source, known)
        return [
            (
                f"{feature.name} in {{{listed(names[slot] for slot in np.flatnonzero(side))}}}",
                reaching | {term.source: side},
            )
            for side in (slots & (term.table <= cut), slots & (term.table > cut))
        ]
    # An increasing transform can be undone, so that the rule speaks of the feature itself.
    is_undone = term.op == Op.TRANSFORM and term.a != Transform.RECIPROCAL
    name, is_own_value = term.name, is_undone or term.op == Op.COPY
    if is_undone:
        name, cut = feature.name, TargetTransform(int(term.a), term.b).inverse(np.array([cut]))[0]
    if term.op == Op.IS_MISSING:
        conditions = [f"{feature.name} is present", f"{feature.name} is missing"]
    elif feature.type == "boolean":
        conditions = [f"{name} is false", f"{name} is true"]
    else:
        is_moment = feature.type in ("datetime", "time") and is_own_value
        shown = feature.value(cut) if is_moment else _number(cut, term.scale)
        conditions = [f"{name} <= {shown}", f"{name} > {shown}"]
    if has_missing and is_own_value:
        conditions[bool(term.fill > cut)] += " or missing"
    return [(condition, reaching) for condition in conditions]


def _number(value: float, spread: float) -> str:
    """To six digits, and more where an offset would use them up."""
    offset_digits = int(math.log10(abs(value) / spread)) if abs(value) > spread > 0 else 0
    return f"{value:.{min(6 + offset_digits, 16)}g}"
