"""A polynomial's terms. Each is a sorted tuple of columns, so `(0, 0, 2)` is `a^2*c`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fitline.inference.forms.linear import Products
from fitline.inference.transforms import Transform
from fitline.learning.preprocessing.terms import Term

Monomial = tuple[int, ...]


def monomials(
    terms: Sequence[Term], degree: int = 1, interaction_only: bool = False
) -> list[Monomial]:
    """Lower powers first. A 0/1 column is never multiplied by one of its own feature."""

    def may_follow(last: int, index: int) -> bool:
        if terms[last].kind == "level":
            return terms[index].source != terms[last].source
        return index != last or not (interaction_only or terms[last].kind == "flag")

    layer: list[Monomial] = [(index,) for index in range(len(terms))]
    every = list(layer)
    for _ in range(1, degree):
        layer = [
            (*monomial, index)
            for monomial in layer
            for index in range(monomial[-1], len(terms))
            if may_follow(monomial[-1], index)
        ]
        every += layer
    return every


def products_of(every: Sequence[Monomial]) -> Products | None:
    """These terms as the served `Products`, or None where they are just the columns."""
    if len(every[-1]) == 1:
        return None
    indices = {monomial: index for index, monomial in enumerate(every)}
    parents = [indices.get(monomial[:-1], -1) for monomial in every]
    return Products(np.array(parents), np.array([monomial[-1] for monomial in every]))


def monomials_of(products: Products | None, width: int) -> list[Monomial]:
    """The reverse of `products_of`."""
    if products is None:
        return [(index,) for index in range(width)]
    every: list[Monomial] = []
    for parent, factor in zip(products.parents.tolist(), products.factors.tolist(), strict=True):
        every.append((*every[parent], factor) if parent >= 0 else (factor,))
    return every


def monomial_name(monomial: Monomial, terms: Sequence[Term]) -> str:
    factors = []
    for index, power in Counter(monomial).items():
        name = terms[index].name
        if len(monomial) > 1 and terms[index].transform == Transform.RECIPROCAL:
            name = f"({name})"
        factors.append(name if power == 1 else f"{name}^{power}")
    return "*".join(factors) or "intercept"
