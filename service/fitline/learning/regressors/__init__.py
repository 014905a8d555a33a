"""The catalogue: every class in this package that has a `name` of its own."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import get_args

from fitline.learning.regressors.base import Family, Regressor


def _entries(kind: type[Regressor]) -> Iterator[type[Regressor]]:
    for subclass in kind.__subclasses__():
        if "name" in vars(subclass):
            yield subclass
        yield from _entries(subclass)


for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

REGRESSORS: dict[str, type[Regressor]] = {
    entry.name: entry
    for entry in sorted(
        _entries(Regressor), key=lambda e: (get_args(Family).index(e.family), e.name)
    )
}
