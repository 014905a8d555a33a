"""A Gaussian process's bands and sampled curves, before and after it has seen the rows."""

from statistics import NormalDist

import numpy as np

from fitline.charts.chart import Series
from fitline.charts.formatting import figure
from fitline.inference.compiled import Floats
from fitline.inference.component import Component
from fitline.inference.forms import KernelSum
from fitline.inference.predictor import Predictor

CURVES = 3


def is_gaussian_process(model: Predictor) -> bool:
    form = model.components[0].form
    return len(model.components) == 1 and isinstance(form, KernelSum) and form.explained is not None


def prior_and_posterior(
    component: Component, rows: Floats, grid: Floats, level: float
) -> tuple[list[Series], list[Series]]:
    """Of the curve itself at these raw `rows`, without the noise that a new row would add."""
    form, encoded = component.form, component.encoder.apply(rows)
    assert isinstance(form, KernelSum) and form.explained is not None
    inverse, band = component.target.inverse, f"{figure(100 * level)}% of curves"
    prior = form.kernel.between(encoded, encoded)
    explained = form.kernel.between(encoded, form.points) @ form.explained
    z, random = NormalDist().inv_cdf((1 + level) / 2), np.random.default_rng(0)

    def series(mean: Floats, covariance: Floats) -> list[Series]:
        reach = z * np.sqrt(covariance.diagonal().clip(0))
        low, high = np.sort(inverse(np.array([mean - reach, mean + reach])), axis=0)
        # Near points make the covariance singular, which a Cholesky factor would not survive.
        variances, directions = np.linalg.eigh(covariance)
        draws = random.standard_normal((CURVES, len(mean))) * np.sqrt(variances.clip(0))
        curves = inverse(mean + draws @ directions.T)
        return [
            Series(band, "band", "second", x=grid, low=low, high=high),
            *(Series("Sampled curves", "curve", "second", x=grid, y=curve) for curve in curves),
        ]

    before = series(np.full(len(rows), form.intercept), prior)
    return before, series(form.predict(encoded), prior - explained @ explained.T)
