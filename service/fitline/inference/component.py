"""One fitted model with its own encoding: raw values in, the target's units out."""

from collections.abc import Sequence

import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.encoder import Encoder, OutOfDomain
from fitline.inference.forms import Form, KernelSum
from fitline.inference.serialization import stored
from fitline.inference.text import TextEncoder
from fitline.inference.transforms import TargetTransform

# Large inputs go through in chunks, so that memory does not grow with them.
ROWS_AT_ONCE = 8192


@stored("Part")
class Component:
    encoder: Encoder
    form: Form
    target: TargetTransform
    weight: float = 1.0
    exposure: int | None = None
    """The raw column that multiplies the prediction."""

    def predict(self, matrix: Floats) -> Floats:
        return self.from_sources(self.encoder.sources(matrix))

    def from_sources(self, sources: Floats) -> Floats:
        rates = self.target.inverse(self.form.predict(self.encoder.apply_steps(sources)))
        return times_exposure(rates, sources, self.exposure)

    def std(self, matrix: Floats) -> Floats | None:
        """A Gaussian process's posterior standard deviation, in the target's units."""
        if not isinstance(self.form, KernelSum) or self.form.explained is None:
            return None
        stds = np.empty(len(matrix))
        for start in range(0, len(matrix), ROWS_AT_ONCE):
            encoded = self.encoder.apply(matrix[start : start + ROWS_AT_ONCE])
            mean, std = self.form.predict(encoded), self.form.std(encoded)
            assert std is not None
            width = self.target.inverse(mean + std) - self.target.inverse(mean - std)
            stds[start : start + ROWS_AT_ONCE] = np.abs(width) / 2
        return stds


def times_exposure(rates: Floats, matrix: Floats, column: int | None) -> Floats:
    if column is None:
        return rates
    if not (is_positive := matrix[:, column] > 0).all():
        raise OutOfDomain(int(is_positive.argmin()), column)
    return rates * matrix[:, column]


def text_encoder(components: Sequence[Component]) -> TextEncoder | None:
    """That of the first component that reads text."""
    return next(filter(None, (each.encoder.text for each in components)), None)


def weighted_sum(components: Sequence[Component], matrix: Floats) -> Floats:
    if len(components) == 1 and components[0].weight == 1 and 0 < len(matrix) <= ROWS_AT_ONCE:
        return components[0].predict(matrix)
    total = np.zeros(len(matrix))
    for start in range(0, len(matrix), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        # Components that were fitted on the same rows share what they make of the text.
        sources: dict[TextEncoder | None, Floats] = {}
        try:
            for component in components:
                if (text := component.encoder.text) not in sources:
                    sources[text] = component.encoder.sources(matrix[rows])
                total[rows] += component.weight * component.from_sources(sources[text])
        except OutOfDomain as error:
            raise OutOfDomain(start + error.row, error.source) from None
    return total
