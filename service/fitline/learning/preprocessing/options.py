"""How a regressor wants its rows encoded."""

from dataclasses import dataclass
from typing import Literal

from fitline.learning.objectives import Objective
from fitline.learning.preprocessing.pairs import Pair
from fitline.learning.request import TransformName


@dataclass(frozen=True)
class EncodingOptions:
    categories: Literal["levels", "reference", "means"] = "levels"
    """A 0/1 column a level; the same less the first level; or the target's mean for the level.
    A category with very many levels is always given as means."""

    fixed_effects: bool = False
    """In a job that names the regressor, hold a category of very many levels fixed. Beside the
    target's mean for the level, the other coefficients would be biased."""

    calendar: Literal["none", "cycles", "waves"] = "none"
    """A date is days since 1970. Its position in the day, week and year can be added, either as
    a number that starts again each time or as a sine and a cosine."""

    named_terms: frozenset[str] = frozenset()
    """Those that the user refers to. A date gets its waves if one of them is named."""

    target: Literal["own", "centred", "standard"] = "own"
    feature_transform: TransformName | None = None
    target_transform: TransformName | None = None
    objective: Objective | None = None
    """What the fit minimises, where that is not the job's objective."""

    centres: bool = True
    ignores_scale: bool = False
    """The result is the same on any scale, so take the one that loses the fewest digits."""

    is_for_trees: bool = False
    """Scale by medians, so that one huge value does not squeeze the rest into a float32's step,
    and put an unseen level on a seen one's side of every split."""

    add_missing_indicator: bool = False
    softens_tails: bool = False
    """Pull in outliers, which would swamp a distance or send a smooth fit far astray."""

    logs: Literal["none", "instead", "beside"] = "none"
    """Give the log of a number that is never negative, so that a distance can be a ratio."""

    n_constructed: int = 0
    """How many sums, differences, products and ratios of two features to add."""
    pairs: tuple[Pair, ...] | None = None
    """Those, once they are chosen."""

    spline_segments: int = 1
    """Give each number as a linear spline, so that a linear fit can bend at its knots."""

    harmonics: int = 1
    """How many sines and cosines a cycle gets, each a whole number of times as fast."""

    periods: tuple[tuple[int, float], ...] = ()
    """(feature's index, period) of cycles found in the data, beyond the calendar's."""

    trend: "EncodingOptions | None" = None
    """Fit ridge on this encoding of the times first, and leave the regressor its residuals."""

    clipped_times: tuple[int, ...] = ()
    """The indices of times that are clipped at their last training value. The trend carries on
    beyond it, where a kernel or a network would drift off."""

    only: tuple[int, ...] | None = None
    """The indices of the features to use, where not all are wanted."""


TREES = EncodingOptions(
    categories="means",
    calendar="cycles",
    target="standard",
    is_for_trees=True,
    add_missing_indicator=True,
)
SMOOTH = EncodingOptions(calendar="waves", add_missing_indicator=True)
