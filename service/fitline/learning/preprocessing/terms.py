"""The encoded columns for each kind of feature, learnt from training rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, get_args

import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.encoder import Op
from fitline.inference.schema import Feature
from fitline.inference.text import SCORE_NAMES, SOURCE_NAMES
from fitline.inference.transforms import Transform
from fitline.learning.preprocessing import categories
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.preprocessing.pairs import Pair
from fitline.learning.request import TransformName

CALENDAR = {"time_of_day": 1.0, "day_of_week": 7.0, "day_of_year": 365.2425}
_DAYS_FROM_MONDAY_TO_EPOCH = 3
_SECONDS_A_DAY = 86_400
_SPLINE_HARMONICS = 4
_PHASES = {"sin": 0.0, "cos": math.pi / 2}
_SAMPLE_ROWS = 20_000
_LONG_TAIL_SKEW = 1.5
_BELL_RANGE = 7
_CLIPPED_SHARE = 0.002
# Zeros are put a little below the small values.
_ZERO_SHIFT_QUANTILE = 0.1
_STRAIGHT = 0.985

_SPELLINGS: dict[TransformName, str] = {"reciprocal": "1/{}"}


@dataclass
class Term:
    """One encoded column: `(what the name says - centre) / scale`, from raw column `source`."""

    name: str
    source: int
    kind: Literal["number", "flag", "level", "mean", "effect", "derived"]
    op: Op = Op.COPY
    fill: float = 0.0
    a: float = 0.0
    b: float = 0.0
    table: Floats | None = None
    centre: float = 0.0
    scale: float = 1.0
    pair: Pair | None = None
    """For a constructed feature, whose left side is `source`."""

    @property
    def transform(self) -> Transform:
        return Transform(int(self.a)) if self.op == Op.TRANSFORM else Transform.NONE


def transformed_name(name: str, transform: TransformName | None) -> str:
    if transform is None:
        return name
    return _SPELLINGS.get(transform, transform + "({})").format(name)


def term_names(feature: str) -> set[str]:
    """All that a user may call a feature's terms, where a category is target-encoded."""
    transformed = (transformed_name(feature, each) for each in get_args(TransformName))
    return {feature, f"mean({feature})", f"missing({feature})", *transformed, *_wave_names(feature)}


def _wave_names(feature: str) -> set[str]:
    return {f"{wave}_{cycle}({feature})" for wave in _PHASES for cycle in CALENDAR}


def learn_transform(transform: TransformName | None, values: Floats) -> tuple[Transform, float]:
    """The named transform, with the power that makes these values most nearly normal."""
    code = Transform[transform.upper()] if transform else Transform.NONE
    if code not in (Transform.BOX_COX, Transform.YEO_JOHNSON) or np.ptp(values) == 0:
        return code, 1.0
    from scipy import optimize, stats

    likelihood = stats.boxcox_llf if code == Transform.BOX_COX else stats.yeojohnson_llf
    sample = _every_nth(values)
    # A steep power squeezes large values into the last digits of a float, so bound it by them.
    steepest = min(5.0, 20 / max(np.log1p(np.abs(sample).max()), 1.0))
    best = optimize.minimize_scalar(
        lambda power: -likelihood(power, sample),
        bounds=(-steepest, 5.0),
        method="bounded",
        options={"xatol": 1e-8},
    )
    return code, float(best.x)


def number_terms(
    feature: Feature,
    source: int,
    known: Floats,
    transform: TransformName | None,
    encoding: EncodingOptions,
) -> Iterator[Term]:
    """Terms for a number, boolean or date, whose training values, less the missing, are `known`."""
    name = feature.name
    if feature.type == "boolean":
        yield Term(name, source, "flag", fill=float(known.mean()))
        return
    fill = float(np.median(_every_nth(known)))
    is_free = not transform and source not in encoding.clipped_times
    log = _log_term(name, source, known, fill) if encoding.logs != "none" and is_free else None
    if log and encoding.logs == "beside":
        yield log
    if log and encoding.logs == "instead":
        yield log
    elif transform:
        code, power = learn_transform(transform, known)
        label = transformed_name(name, transform)
        yield Term(label, source, "number", Op.TRANSFORM, fill, code, power)
    elif encoding.spline_segments > 1:
        levels = np.linspace(0, 1, encoding.spline_segments + 1)
        knots = np.unique(np.quantile(known, levels, method="nearest"))
        ranges = list(pairwise(knots)) or [(fill, fill)]
        is_time = feature.type == "datetime" or source in dict(encoding.periods)
        if is_time and source not in encoding.clipped_times:
            # A trend goes on past the training dates, at the slope of its last stretch.
            ranges[-1] = ranges[-1][0], np.inf
        for number, (low, high) in enumerate(ranges, 1):
            yield Term(f"spline{number}({name})", source, "derived", Op.CLIP, fill, low, high)
    elif source in encoding.clipped_times:
        yield Term(f"clip({name})", source, "derived", Op.CLIP, fill, -np.inf, known.max())
    elif encoding.softens_tails and (width := _tail_width(_every_nth(known), fill)):
        yield Term(f"soften({name})", source, "derived", Op.SOFTEN, fill, fill, width)
    elif encoding.softens_tails and np.ptp(known) > _BELL_RANGE * known.std():
        # Evenly spread columns, such as time, are left free to go past their ends.
        low, high = np.quantile(known, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
        yield Term(f"clip({name})", source, "derived", Op.CLIP, fill, low, high)
    else:
        yield Term(name, source, "number", fill=fill)
    if feature.type == "time":
        # A tree can cut the clock anywhere. Any other fit needs to be told that it goes round.
        if not encoding.is_for_trees and len(np.unique(_every_nth(known))) > 2:
            yield from _waves(f"time_of_day({name})", source, fill, _SECONDS_A_DAY, encoding)
    elif encoding.calendar != "none" or encoding.named_terms & _wave_names(name):
        yield from _cycle_terms(feature, source, known, fill, encoding)


def level_terms(feature: Feature, source: int, counts: Floats, skip_first: bool) -> Iterator[Term]:
    """A 0/1 term for each level that these rows have, and for a missing value if they have one."""
    first = categories.FIRST_LEVEL_SLOT
    seen = [slot for slot in (*range(first, len(counts)), categories.MISSING_SLOT) if counts[slot]]
    for slot in seen[skip_first and len(seen) > 1 :]:
        level = feature.levels[slot - first] if slot >= first else "(missing)"
        table = categories.indicator(counts, slot)
        yield Term(f"{feature.name}={level}", source, "level", Op.LOOKUP, table=table)


def total_terms(sources: Floats, first: int) -> Iterator[Term]:
    """Each score summed over the texts, whose sources start at `first`. A tree cannot add."""
    for offset, name in enumerate(SCORE_NAMES):
        own = range(first + offset, sources.shape[1], len(SOURCE_NAMES))
        if len(own) > 1 and sources[:, own].any():
            yield Term(f"total_{name}", own[0], "derived", Op.TOTAL, a=len(own) - 1, b=own.step)


def _log_term(name: str, source: int, known: Floats, fill: float) -> Term | None:
    """None where there is no log, or where it is all but a straight line."""
    sample = _every_nth(known)
    if known.min() < 0 or not np.ptp(sample):
        return None
    low = float(np.quantile(sample, _CLIPPED_SHARE))
    shift = 0.0 if low > 0 else float(np.quantile(sample[sample > 0], _ZERO_SHIFT_QUANTILE))
    logs = np.log(np.maximum(sample, low) + shift)
    if not np.ptp(logs) or np.corrcoef(logs, sample)[0, 1] > _STRAIGHT:
        return None
    return Term(f"log({name})", source, "derived", Op.LOG, fill, low, shift)


def _cycle_terms(
    feature: Feature, source: int, known: Floats, fill: float, encoding: EncodingOptions
) -> Iterator[Term]:
    cycles = {
        f"cycle_{period:.6g}": period for index, period in encoding.periods if index == source
    }
    if feature.type == "datetime":
        sample = _every_nth(known)
        cycles |= {name: period for name, period in CALENDAR.items() if _repeats(sample, period)}
    for cycle, period in cycles.items():
        name = f"{cycle}({feature.name})"
        if encoding.calendar == "cycles":
            shift = _DAYS_FROM_MONDAY_TO_EPOCH if cycle == "day_of_week" else 0
            yield Term(name, source, "derived", Op.CYCLE, fill, period, shift)
        else:
            yield from _waves(name, source, fill, period, encoding)


def _waves(
    name: str, source: int, fill: float, period: float, encoding: EncodingOptions
) -> Iterator[Term]:
    harmonics = _SPLINE_HARMONICS if encoding.spline_segments > 1 else encoding.harmonics
    for harmonic in range(1, 1 + harmonics):
        for wave, phase in _PHASES.items():
            label = f"{wave}{harmonic if harmonic > 1 else ''}_{name}"
            yield Term(label, source, "derived", Op.WAVE, fill, period / harmonic, phase)


def _repeats(days: Floats, period: float) -> bool:
    """Whether the dates go round this cycle more than once, in steps that are finer than it."""
    moments = np.unique(days)
    return bool(
        np.ptp(moments) >= 1.5 * period and np.quantile(np.diff(moments), 0.25) < period / 2
    )


def _tail_width(values: Floats, median: float) -> float:
    """The scale at which to start pulling in a skewed column's tail, or 0 where it has none."""
    offsets = values - values.mean()
    if not (std := offsets.std()) or abs(np.mean((offsets / std) ** 3)) < _LONG_TAIL_SKEW:
        return 0.0
    return float(np.median(np.abs(values - median)) * 1.5 or std)


def _every_nth(values: Floats) -> Floats:
    return values[:: 1 + len(values) // _SAMPLE_ROWS]
