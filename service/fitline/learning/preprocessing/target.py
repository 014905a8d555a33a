"""The target and the weights as a fit sees them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.transforms import TargetTransform, Transform
from fitline.learning.data.arrays import Data
from fitline.learning.objectives import Objective
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.preprocessing.terms import (
    learn_transform,
    transformed_name,
)
from fitline.learning.request import TransformName


@dataclass(frozen=True, eq=False)
class EncodedTarget:
    rates: Floats
    """The target for an exposure of 1."""
    y: Floats
    linked: Floats
    """On about the scale of the link, for target encoding."""
    weights: Floats | None
    shares: Floats
    """The weights, with a mean of 1."""
    transform: TargetTransform
    name: str
    objective: Objective


def encode_target(data: Data, rows: Ints, encoding: EncodingOptions) -> EncodedTarget:
    request, objective = data.request, encoding.objective or data.objective
    rates, weights = data.target[rows], data.weights_of(rows)
    if data.exposure is not None:
        # With these weights, fitting the rate is the same as an offset of the exposure's log.
        exposure = data.matrix[rows, data.exposure]
        rates, factors = rates / exposure, exposure ** (2 - data.objective.power)
        weights = factors if weights is None else weights * factors
    shares = np.ones(len(rows)) if weights is None else weights / weights.mean()
    named = request.transforms.get(request.target, encoding.target_transform)
    if objective.link == Transform.LOG:
        mean = float(np.average(rates, weights=shares)) or 1.0
        unit = 1.0 if encoding.target == "own" else mean
        transform = TargetTransform(int(Transform.LOG), centre=math.log(unit))
        # The log itself could not take zeros.
        y, linked = rates / unit, np.log1p(rates / mean)
    else:
        transform = _fit_transform(rates, named, encoding)
        y = linked = transform.apply(rates)
    name = transformed_name(request.target, named)
    return EncodedTarget(rates, y, linked, weights, shares, transform, name, objective)


def _fit_transform(
    values: Floats, name: TransformName | None, encoding: EncodingOptions
) -> TargetTransform:
    code, power = learn_transform(name, values)
    unscaled = TargetTransform(int(code), power)
    if encoding.target == "own":
        return unscaled
    transformed = unscaled.apply(values)
    spread = (float(transformed.std()) or 1.0) if encoding.target == "standard" else 1.0
    centre = float(transformed.mean()) if encoding.centres else 0.0
    return replace(unscaled, centre=centre, scale=spread)
