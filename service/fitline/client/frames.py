"""A user's table as the bytes to send, and a reply as a frame of the user's kind."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Data: TypeAlias = "str | os.PathLike[str] | pl.DataFrame | pd.DataFrame"
Records: TypeAlias = list[dict[str, Any]]


def opened(data: Data | Records) -> BinaryIO:
    """A file as it is, or a frame as Arrow, which keeps its types and every digit."""
    if isinstance(data, str | os.PathLike):
        return Path(data).expanduser().open("rb")
    if isinstance(data, list):
        return io.BytesIO(json.dumps(data, default=str).encode())
    import polars as pl

    file = io.BytesIO()
    frame = data if isinstance(data, pl.DataFrame) else _from_pandas(data)
    frame.write_ipc(file, compression="lz4")
    file.seek(0)
    return file


def frame_like(data: Data, arrow: bytes) -> Any:
    """A reply with a row for each of `data`'s. A pandas frame gets its own index and cells back."""
    import polars as pl

    frame = pl.read_ipc_stream(arrow)
    if isinstance(data, str | os.PathLike | pl.DataFrame):
        return frame
    own = {str(name): cells.array for name, cells in data.items()}
    kept = frame.columns[: frame.columns.index("prediction")]
    columns = {name: cells.to_numpy() for name, cells in frame.to_dict().items()}
    return type(data)(columns | {name: own[name] for name in kept if name in own}, index=data.index)


def frame_for(tables: Iterable[Data | Records], arrow: bytes) -> Any:
    """A reply with rows of its own: pandas where one of the tables sent was, and else Polars."""
    import polars as pl

    frame = pl.read_ipc_stream(arrow)
    kind: Any = next((type(table) for table in tables if hasattr(table, "iloc")), None)
    return kind({cells.name: cells.to_numpy() for cells in frame}) if kind else frame


def _from_pandas(frame: pd.DataFrame) -> pl.DataFrame:
    """Polars' own conversion needs pyarrow, and refuses a column of mixed values."""
    import polars as pl

    if not hasattr(frame, "iloc"):
        raise TypeError(f"Give a path, or a pandas or Polars frame, not {type(frame).__name__}.")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    table = frame.reset_index(levels) if levels else frame
    return pl.DataFrame([_series(cells).alias(str(name)) for name, cells in table.items()])


def _series(cells: pd.Series) -> pl.Series:
    import numpy as np
    import polars as pl

    if zone := getattr(cells.dtype, "tz", None):
        # The service keeps a time's own clock. A zone with no name travels as text.
        if name := getattr(zone, "key", None):
            in_utc = _series(cells.dt.tz_convert(None)).dt.replace_time_zone("UTC")
            return in_utc.dt.convert_time_zone(name)
        cells = cells.map(lambda moment: moment.isoformat(), na_action="ignore")
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biufMm":
        cells = cells.dt.as_unit("us") if cells.dtype.kind in "Mm" else cells
        return pl.Series(cells.to_numpy(), nan_to_null=True)
    values = cells.astype(object).where(cells.notna(), None).tolist()
    if cells.dtype != "category":
        with suppress(TypeError, ValueError, OverflowError):
            # A column of Python numbers may mix whole ones with floats.
            are_numbers = set(map(type, values)) <= {int, float, type(None)}
            if (typed := pl.Series(values, strict=not are_numbers)).dtype != pl.Object:
                return typed
    texts = pl.Series([None if each is None else str(each) for each in values], dtype=pl.String)
    return texts.cast(pl.Categorical) if cells.dtype == "category" else texts
