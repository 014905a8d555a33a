"""The form that tries one prediction, and the curl call that does the same."""

import json
import math
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.charts.model_view import ModelView
from fitline.errors import BadInput
from fitline.inference.compiled import Floats
from fitline.inference.schema import Cell, Feature
from fitline.store.models import StoredModel
from fitline.store.names import LIVE
from fitline.tables.columns import ORDERED, QUANTITIES
from fitline.web.rendering import reference

Row = dict[str, Cell]

LEVELS = (0.5, 0.8, 0.9, 0.95)
FIELDS_IN_SIGHT = 12
MAX_CHOICES = 200
MAX_CHOICES_A_PAGE = 10_000
MAX_EFFECTS = 10
# Linux refuses an argument of 128 KiB.
MAX_ARGUMENT_BYTES = 100_000


@dataclass(frozen=True)
class Field:
    key: str
    feature: Feature
    text: str
    choices: list[str]
    """Every value that it can take or, where `has_more`, the most common."""
    has_more: bool

    @property
    def range(self) -> list[Cell]:
        """The lowest and highest values in training, where it has an order."""
        ends = (self.feature.low, self.feature.high)
        is_ordered = self.feature.type in ORDERED and all(map(math.isfinite, ends))
        return [self.feature.value(end) for end in ends] if is_ordered else []


def typical_row(view: ModelView) -> Row:
    """A real row, so that its values go together, with a middling target and prediction."""
    sample = view.reference.sample
    middle, missing = np.median(sample.target), np.isnan(sample.matrix).sum(axis=1)
    distance = np.abs(sample.target - middle) + np.abs(sample.predicted - middle)
    raws = sample.matrix[np.lexsort((distance, missing > np.median(missing)))[0]]
    schema = view.predictor.schema
    rounded = list(map(_rounded, schema.features, raws))
    cells = schema.cells(np.append(rounded, raws[len(rounded) :]))
    return {name: _tidy(cell) for name, cell in cells.items()}


def row_from(view: ModelView, form: Mapping[str, object]) -> Row:
    """An empty field is a missing value. Text that is no number is left for the service."""
    row: Row = {}
    for index, feature in enumerate(view.predictor.schema.features):
        text = str(form.get(f"f{index}", "")).strip()
        row[feature.name] = text or None
        if feature.type == "boolean" and text in ("true", "false"):
            row[feature.name] = text == "true"
        with suppress(ValueError):
            if feature.type in QUANTITIES and math.isfinite(number := float(text)):
                row[feature.name] = _tidy(number)
    return row


def fields(view: ModelView, row: Row) -> list[Field]:
    """In the table's order or, where not all are in sight, the most important first."""
    features = view.predictor.schema.features
    indices = {feature.name: index for index, feature in enumerate(features)}
    limit = min(MAX_CHOICES, MAX_CHOICES_A_PAGE // (sum(f.has_levels for f in features) or 1))
    return [
        Field(
            key=f"f{indices[feature.name]}",
            feature=feature,
            text=_text(row[feature.name]),
            choices=_choices(
                feature, view.reference.sample.matrix[:, indices[feature.name]], limit
            ),
            has_more=len(feature.levels) > (0 if feature.text_width else limit),
        )
        for feature in (view.leading_features() if len(features) > FIELDS_IN_SIGHT else features)
    ]


def usual_level(view: ModelView) -> float | None:
    """0.9, unless the model has too few rows for that."""
    return 0.9 if "0.9" in (view.summary.metrics.coverage or {}) else None


def level_from(form: Mapping[str, object]) -> float | None:
    return next((level for level in LEVELS if str(level) == form.get("interval")), None)


def explanation(view: ModelView, matrix: Floats) -> dict[str, Any]:
    """A row's `base`, `words` and `effects`: the largest contributions, then the rest unnamed."""
    from fitline.explanations.shapley import explain
    from fitline.explanations.words import leading_words

    try:
        base, (contributions,) = explain(view.predictor, view.reference, matrix)
    except BadInput:  # The row has been predicted, so only its explanation is not finite.
        return {"effects": []}
    named = zip(view.predictor.schema.names, contributions, strict=True)
    ranked: list[tuple[str | None, float]] = sorted(named, key=lambda each: -abs(each[1]))
    if len(ranked) > MAX_EFFECTS + 1:
        ranked[MAX_EFFECTS:] = [(None, sum(size for _, size in ranked[MAX_EFFECTS:]))]
    return {"base": base, "effects": ranked, "words": leading_words(view.predictor, matrix[0])}


def curl_call(url: str, needs_key: bool, model: StoredModel, row: Row, level: float | None) -> str:
    alias = LIVE if LIVE in model.aliases else next(iter(model.aliases), None)
    ref = f"{model.name}@{alias}" if alias else reference(model)
    body: dict[str, Any] = {"model": ref, "rows": [row]} | ({"interval": level} if level else {})
    # What cannot be seen might not survive the clipboard, and a terminal might act on it.
    letters = json.dumps(body, ensure_ascii=False)
    text = "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in letters)
    lines = [f"curl {shlex.quote(url)}", "-H 'Content-Type: application/json'"]
    if needs_key:
        lines.append('-H "Authorization: Bearer $FITLINE_API_KEY"')
    is_long = len(text.encode()) > MAX_ARGUMENT_BYTES
    lines.append(f"-d @- <<'JSON'\n{text}\nJSON" if is_long else f"-d {shlex.quote(text)}")
    return " \\\n  ".join(lines)


def _choices(feature: Feature, raws: Floats, limit: int) -> list[str]:
    if feature.type == "boolean":
        return ["true", "false"]
    if len(feature.levels) <= limit:
        levels = sorted(map(_text, feature.levels), key=str.casefold)
        return sorted(levels, key=len) if all(map(str.isdigit, levels)) else levels
    codes, counts = np.unique(raws[raws >= 0], return_counts=True)
    return [
        _text(feature.value(code)) for code in codes[np.argsort(-counts, kind="stable")[:limit]]
    ]


def _rounded(feature: Feature, raw: float) -> float:
    """Without the digits that are lost in the width of the feature's range."""
    width = feature.high - feature.low
    if feature.type != "number" or not 0 < width < math.inf:
        return raw
    rounded = round(float(raw), max(0, 3 - math.floor(math.log10(width))))
    return rounded if feature.low <= rounded <= feature.high else raw


def _tidy(value: Cell) -> Cell:
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return int(value or 0) if is_whole else value


def _text(value: Cell) -> str:
    """As a field holds it. A field cannot hold a line break, and a category needs none."""
    if value is None:
        return ""
    return " ".join(value.split()) if isinstance(value, str) else json.dumps(value)
