"""Frozen dataclasses that are stored as builtins and arrays, which outlive library upgrades.

A file holds each class's tag and its fields' keys, so code can be renamed while those stay.
A new field needs a default.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")

CLASSES: dict[str, type[Any]] = {}
"""By tag."""
FORMATS: dict[type[Any], tuple[str, dict[str, str]]] = {}
"""Each class's tag, and the key of each of its fields."""


@dataclass_transform(frozen_default=True, eq_default=False)
def stored(tag: str, **keys: str) -> Callable[[type[T]], type[T]]:
    """Make a class a frozen dataclass that `pack` and `unpack` know.

    A field's key is its name, unless `keys` gives another.
    """

    def register(kind: type[T]) -> type[T]:
        CLASSES[tag] = dataclass(frozen=True, eq=False)(kind)
        FORMATS[kind] = tag, {field.name: field.name for field in fields(CLASSES[tag])} | keys
        return kind

    return register


def pack(value: Any) -> Any:
    """`value` as nested dicts, tuples, builtins and arrays. What is shared stays shared."""
    return _packed(value, {})


def unpack(packed: Any, kind: type[T]) -> T:
    """The inverse of `pack`. Arrays are not copied."""
    value = _revived(packed, {})
    if not isinstance(value, kind):
        raise TypeError(f"expected a packed {kind.__name__}, not {type(value).__name__}")
    return value


def _packed(value: Any, done: dict[int, Any]) -> Any:
    if type(value) in FORMATS:
        if id(value) not in done:
            tag, keys = FORMATS[type(value)]
            packed = {key: _packed(getattr(value, name), done) for name, key in keys.items()}
            done[id(value)] = {"kind": tag, "fields": packed}
        return done[id(value)]
    if isinstance(value, tuple):
        return tuple(_packed(each, done) for each in value)
    return value.item() if isinstance(value, np.generic) else value


def _revived(packed: Any, done: dict[int, Any]) -> Any:
    if isinstance(packed, dict):
        if id(packed) not in done:
            kind = CLASSES[packed["kind"]]
            names = {key: name for name, key in FORMATS[kind][1].items()}
            values = {names[key]: _revived(each, done) for key, each in packed["fields"].items()}
            done[id(packed)] = kind(**values)
        return done[id(packed)]
    if isinstance(packed, tuple):
        return tuple(_revived(each, done) for each in packed)
    return np.asarray(packed) if isinstance(packed, np.ndarray) else packed
