"""The entry for `auto`, whose work is in `fitline.learning.auto`."""

from fitline.learning.regressors.base import ALL_OBJECTIVES, Regressor


class Auto(Regressor):
    """Fits unlike models on shared folds and blends them, within the time budget."""

    name = "auto"
    family = "other"
    objectives = ALL_OBJECTIVES
    takes_monotone = True
