"""Rows kept beside a model, so that it can be explained after its dataset is deleted."""

from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import Component
from fitline.inference.hashing import Hashes
from fitline.inference.predictor import Predictor
from fitline.inference.serialization import stored


def max_reference_rows(features: int) -> int:
    """Enough to fill a scatter plot, in at most 8 MB."""
    return min(5000, 1_000_000 // features)


@stored("Rows")
class Rows:
    """Raw rows, each with a prediction by a model that was not fitted on it."""

    matrix: Floats
    target: Floats
    predicted: Floats
    """NaN for a row that no fold holds out, such as the earliest under time folds."""
    numbers: Ints
    """Each row's index in its dataset."""
    weights: Floats | None = None


@stored("Evidence", fold_components="fold_parts")
class ReferenceRows:
    sample: Rows
    """The training rows, or a random sample of them."""
    worst: Rows
    """The training rows with the largest out-of-fold errors, worst first."""
    held_out: Rows
    """Rows that the `fold_model` was not fitted on."""
    fold_components: tuple[Component, ...] = ()
    """One fold's model. Empty where `held_out` is test rows, which the model itself never saw."""
    training_hashes: Hashes | None = None
    """Of each row that the model was fitted on, so that none is later used to judge it."""

    def fold_model(self, model: Predictor) -> Predictor:
        if not self.fold_components:
            return model
        return Predictor(model.schema, self.fold_components, target_bounds=model.target_bounds)
