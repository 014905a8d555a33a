"""A component's encoded columns. Each comes from one feature, so rows can mix after encoding."""

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import Component
from fitline.inference.encoder import SOURCE
from fitline.inference.schema import Schema


def features_of(component: Component, schema: Schema) -> Ints:
    """The feature that each encoded column comes from."""
    return schema.owners[component.encoder.steps[:, SOURCE].astype(np.int64)]


def output_of(component: Component, encoded: Floats) -> Floats:
    """The component's share of the prediction, in the target's units."""
    return component.weight * component.target.inverse(component.form.predict(encoded))
