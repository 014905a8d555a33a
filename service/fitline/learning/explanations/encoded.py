"""Work on a part's encoded columns. Each comes from one feature, so rows mix after encoding."""

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.encoder import SOURCE
from fitline.inference.part import Part


def sources_of(part: Part) -> Ints:
    """The feature that each encoded column comes from."""
    return part.encoder.steps[:, SOURCE].astype(np.int64)


def output_of(part: Part, encoded: Floats) -> Floats:
    """The part's share of the prediction, in the target's units."""
    return part.weight * part.target.undo(part.form.predict(encoded))
