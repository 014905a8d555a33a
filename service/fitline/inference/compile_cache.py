"""Where compiled loops are kept between runs.

Numba's own cache needs a folder that it can write to, and judges a loop by its own file alone,
though the loop holds copies of the loops and constants that it takes from other files.
"""

import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumType
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher

_VERSIONS = (numba.__version__, np.__version__, sys.version)
_DIGEST_BYTES = hashlib.sha256().digest_size


class CompileCache(NullCache):
    """A file for each loop, which is used only if all that went into it is still the same."""

    def __init__(self, loop: Any) -> None:
        function = loop.py_func
        name = f"{function.__module__}.{function.__name__}.{sys.implementation.cache_tag}.loop"
        self._paths = [folder / name for folder in _folders(Path(inspect.getfile(function)))]
        self._loop = loop

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        key = self._key(sig, target_context.codegen())
        for path in self._paths:
            with suppress(OSError):
                stored = path.read_bytes()
                code = stored[_DIGEST_BYTES:]
                if stored[:_DIGEST_BYTES] == hashlib.sha256(key + code).digest():
                    return CompileResult._rebuild(target_context, *pickle.loads(code))  # type: ignore[no-untyped-call]
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        """In the first folder that takes it. Where none does, the next start compiles again."""
        if cres.library.has_dynamic_globals:
            return  # It holds addresses in this process.
        code = serialize.dumps(cres._reduce())  # type: ignore[no-untyped-call]
        stored = hashlib.sha256(self._key(sig, cres.codegen) + code).digest() + code
        for path in self._paths:
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                # A file that is cut short, or is being written, fails its digest.
                path.write_bytes(stored)
                return

    def _key(self, signature: Any, codegen: Any) -> bytes:
        return repr((signature, codegen.magic_tuple(), _VERSIONS, _digest(self._loop))).encode()


def _folders(source: Path) -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
    yield source.parent / "__pycache__"
    with suppress(RuntimeError):  # A container's user may have no home.
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fitline")
    if (home := os.environ.get("FITLINE_HOME")) and os.access(home, os.R_OK):
        yield Path(home, "compiled")


@cache
def _digest(loop: Any) -> str:
    """Of a loop's code and options, and of each value that it uses, from whatever file."""
    function = loop.py_func
    codes = list(_nested(function.__code__))
    names = sorted({name for code in codes for name in code.co_names})
    options = {k: sorted(v) if isinstance(v, set) else v for k, v in loop.targetoptions.items()}
    values = [function.__globals__.get(name) for name in names]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    values += [each for code in codes for each in (code.co_code, code.co_names, code.co_consts)]
    described = _described((options, function.__defaults__, *values), names, loop)
    return hashlib.sha256(repr(described).encode()).hexdigest()


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _nested(inner)


def _described(value: object, names: list[str], loop: Any) -> object:
    """All of `value` that a `loop` with these `names` can see, with no address in it."""
    match value:
        case Dispatcher():
            return value is loop or _digest(value)
        case tuple():
            return [_described(each, names, loop) for each in value]
        case np.ndarray():
            return value.dtype, value.shape, value.tobytes()
        case EnumType():
            return list(value)
        case ModuleType() if value.__name__.startswith("fitline."):
            return [_described(getattr(value, name, None), names, loop) for name in names]
        case CodeType():
            return value.co_name
    return getattr(value, "__name__", value)
