"""Work on a part's encoded columns. Each comes from one feature, so rows mix after encoding."""

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import Component
from fitline.inference.encoder import SOURCE


def sources_of(component: Component) -> Ints:
    """The feature that each encoded column comes from."""
    return component.encoder.steps[:, SOURCE].astype(np.int64)


def output_of(component: Component, encoded: Floats) -> Floats:
    """The part's share of the prediction, in the target's units."""
    return component.weight * component.target.inverse(component.form.predict(encoded))
