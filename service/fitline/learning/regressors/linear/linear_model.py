"""The base of the linear solvers."""

from typing import Self

import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.forms import Linear, Polynomial
from fitline.inference.forms.linear import Products
from fitline.learning.regressors.estimator import SolverEstimator
from fitline.learning.regressors.linear.design_matrix import DesignMatrix

# A polynomial's terms are expanded 8 MB at a time.
_CELLS_AT_ONCE = 1 << 20


class LinearModel(SolverEstimator):
    """An estimator that ends as `coef_` and `intercept_`, on its columns or their `products`."""

    products: Products | None = None
    coef_: Floats
    intercept_: float

    def form(self) -> Linear | Polynomial:
        linear = Linear(self.coef_, self.intercept_)
        return linear if self.products is None else Polynomial(self.products, linear)

    def fitted_values(self, x: Floats) -> Floats:
        form, step = self.form(), 1 + _CELLS_AT_ONCE // len(self.coef_)
        return np.concatenate([form.predict(x[at : at + step]) for at in range(0, len(x), step)])

    def _set_coef(self, design: DesignMatrix, coef: Floats) -> Self:
        self.coef_, self.intercept_ = coef, float(design.intercept(coef))
        return self
