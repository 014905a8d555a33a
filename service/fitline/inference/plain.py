"""Frozen dataclasses that are stored as builtins and arrays, which outlive library upgrades.

The names of these classes and of their fields are the stored format: add fields with defaults,
and rename nothing.
"""

from dataclasses import dataclass, fields
from typing import Any, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")

_KINDS: dict[str, type[Any]] = {}


@dataclass_transform(frozen_default=True, eq_default=False)
def plain(kind: type[T]) -> type[T]:
    """Make a class a frozen dataclass that `pack` and `unpack` know."""
    _KINDS[kind.__name__] = kind
    return dataclass(frozen=True, eq=False)(kind)


def pack(value: Any) -> Any:
    """`value` as nested dicts, tuples, builtins and arrays."""
    if type(value) in _KINDS.values():
        packed = {field.name: pack(getattr(value, field.name)) for field in fields(value)}
        return {"kind": type(value).__name__, "fields": packed}
    if isinstance(value, tuple):
        return tuple(map(pack, value))
    return value.item() if isinstance(value, np.generic) else value


def unpack(packed: Any, kind: type[T]) -> T:
    """The inverse of `pack`. Arrays are not copied."""
    value = _revive(packed)
    if not isinstance(value, kind):
        raise TypeError(f"expected a packed {kind.__name__}, not {type(value).__name__}")
    return value


def _revive(packed: Any) -> Any:
    if isinstance(packed, dict):
        values = {name: _revive(value) for name, value in packed["fields"].items()}
        return _KINDS[packed["kind"]](**values)
    if isinstance(packed, tuple):
        return tuple(map(_revive, packed))
    return np.asarray(packed) if isinstance(packed, np.ndarray) else packed
