"""The values that each transform can take."""

from collections.abc import Callable

import numpy as np

from fitline.errors import BadInput, quoted
from fitline.inference.compiled import Flags, Floats
from fitline.learning.data.arrays import Data
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.request import TransformName
from fitline.tables.columns import QUANTITIES

_OUTSIDE_DOMAIN: dict[TransformName, tuple[Callable[[Floats], Flags], str]] = {
    "log": (lambda values: values <= 0, "not positive"),
    "box_cox": (lambda values: values <= 0, "not positive"),
    "log1p": (lambda values: values <= -1, "-1 or less"),
    "sqrt": (lambda values: values < 0, "negative"),
    "reciprocal": (lambda values: values == 0, "zero"),
}


def check_domains(data: Data, encoding: EncodingOptions, regressor: str) -> None:
    """Refuse a transform, the user's or the regressor's own, that some value cannot take."""
    transforms, target = data.request.transforms, data.request.target
    if (fitted := encoding.target_transform) and transforms.get(target, fitted) != fitted:
        raise BadInput(
            "bad_transform",
            f"'{regressor}' fits the {fitted} of the target, "
            f"so leave {quoted(target)} out of transforms.",
        )
    columns = [(target, data.target, fitted)] + [
        (feature.name, data.matrix[:, index], encoding.feature_transform)
        for index, feature in enumerate(data.schema.features)
        if feature.type in QUANTITIES
    ]
    for name, values, own in columns:
        if (transform := transforms.get(name, own)) not in _OUTSIDE_DOMAIN:
            continue
        is_outside, what = _OUTSIDE_DOMAIN[transform]
        if len(rows := np.flatnonzero(is_outside(values))):
            asker = "transforms" if name in transforms else f"'{regressor}'"
            counted = "1 row that is" if len(rows) == 1 else f"{len(rows)} rows that are"
            way_out = (
                "The transform yeo_johnson takes any number."
                if name in transforms
                else "Choose another regressor, such as polynomial."
            )
            raise BadInput(
                "transform_out_of_domain",
                f"{asker} takes the {transform} of {quoted(name)}, which has {counted} {what}, "
                f"first row {data.row_numbers[rows[0]]}. {way_out}",
            )
