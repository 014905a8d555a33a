"""Rows kept beside a model, so that it can be explained after its dataset is deleted."""

from fitline.inference.compiled import Floats, Ints
from fitline.inference.part import Part
from fitline.inference.plain import plain
from fitline.inference.predictor import Predictor


@plain
class Rows:
    """Raw rows, each with a prediction by a model that was not fitted on it."""

    matrix: Floats
    target: Floats
    predicted: Floats
    """NaN for a row that no fold holds out, such as the earliest under time folds."""
    numbers: Ints
    """Each row's place in its dataset."""
    weights: Floats | None = None


@plain
class Evidence:
    sample: Rows
    """The training rows, or a random sample of them."""
    worst: Rows
    """The training rows with the largest out-of-fold errors, worst first."""
    held_out: Rows
    """Rows that the `witness` was not fitted on."""
    fold_parts: tuple[Part, ...] = ()
    """One fold's model. Empty where `held_out` is test rows, which the model itself never saw."""

    def witness(self, model: Predictor) -> Predictor:
        return Predictor(model.schema, self.fold_parts) if self.fold_parts else model
