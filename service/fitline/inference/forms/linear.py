"""Weighted sums of columns, and of their products."""

import numpy as np

from fitline.inference.compiled import INDEXES, MATRIX, Floats, Ints, compiled
from fitline.inference.serialization import stored


@stored("Linear")
class Linear:
    weights: Floats
    intercept: float

    def predict(self, encoded: Floats) -> Floats:
        return encoded @ self.weights + self.intercept


@stored("Products")
class Products:
    """Polynomial terms. Each is column `factors[i]` times the earlier term `parents[i]`, or -1."""

    parents: Ints
    factors: Ints

    def expand(self, encoded: Floats) -> Floats:
        return _multiply(encoded, self.parents, self.factors)


@stored("Polynomial")
class Polynomial:
    products: Products
    linear: Linear

    def predict(self, encoded: Floats) -> Floats:
        return self.linear.predict(self.products.expand(encoded))


@compiled(MATRIX, INDEXES, INDEXES)
def _multiply(encoded: Floats, parents: Ints, factors: Ints) -> Floats:
    terms = np.empty((len(encoded), len(parents)))
    for row in range(len(encoded)):
        for term, parent in enumerate(parents):
            terms[row, term] = encoded[row, factors[term]] * (
                terms[row, parent] if parent >= 0 else 1.0
            )
    return terms
