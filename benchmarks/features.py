"""Each upload format, way of predicting, explanation and picture, on a small and a long table."""

import gzip
import io
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd
import polars as pl

from benchmarks.harness import Server, print_table, running_server
from benchmarks.tables import mixed_table

SIZES = (100, 50_000)
# Workbooks take the test's own writer minutes at the full size.
MOST_WORKBOOK_ROWS = 5000

Work = Callable[[], object]
Case = tuple[str, Work, Work | None]

FORMATS: dict[str, tuple[Callable[[pl.DataFrame, io.BytesIO], object], Callable[..., Any]]] = {
    "CSV": (pl.DataFrame.write_csv, pd.read_csv),
    "Gzipped CSV": (
        lambda table, file: file.write(gzip.compress(table.write_csv().encode(), 1)),
        partial(pd.read_csv, compression="gzip"),
    ),
    "Parquet": (pl.DataFrame.write_parquet, pd.read_parquet),
    "Arrow": (
        partial(pl.DataFrame.write_ipc, compat_level=pl.CompatLevel.oldest()),
        pd.read_feather,
    ),
    "JSON": (pl.DataFrame.write_json, pd.read_json),
    "JSON Lines": (pl.DataFrame.write_ndjson, partial(pd.read_json, lines=True)),
    f"xlsx, at most {MOST_WORKBOOK_ROWS:,} rows": (
        lambda table, file: table.head(MOST_WORKBOOK_ROWS).write_excel(file),
        pd.read_excel,
    ),
}


def uploads(server: Server, table: pl.DataFrame) -> Iterator[Case]:
    def with_pandas(read: Callable[..., pd.DataFrame], content: bytes) -> None:
        frame = read(io.BytesIO(content))
        frame.describe()
        frame.to_parquet(io.BytesIO())

    for name, (write, read) in FORMATS.items():
        write(table, file := io.BytesIO())
        content = file.getvalue()
        yield (
            f"Upload: {name}",
            partial(server.upload, content),
            partial(with_pandas, read, content),
        )


def uses(server: Server, table: pl.DataFrame) -> Iterator[Case]:
    def call(method: str, path: str, **options: Any) -> Work:
        return lambda: server.http.request(method, path, **options).raise_for_status()

    dataset, csv = server.upload(table), table.write_csv()
    model = server.train(dataset, "y", regressor="gradient_boosting", params={})
    ref, row = (
        f"/models/{model['id']}",
        table.drop("y").head(1).with_columns(pl.col("day").cast(pl.String)).to_dicts(),
    )
    body = {"model": model["id"], "rows": row}
    yield "One row, which loads the model", call("POST", "/predict", json=body), None
    yield "One row with an interval", call("POST", "/predict", json=body | {"interval": 0.9}), None
    yield "One row explained", call("POST", "/predict", json=body | {"explain": True}), None
    yield (
        "One row, MLflow's call",
        call("POST", f"{ref}/invocations", json={"dataframe_records": row}),
        None,
    )
    yield (
        "All rows as CSV, with intervals",
        call("POST", f"/predict?model={model['id']}&interval=0.9", content=csv),
        None,
    )
    yield "A batch job", call("POST", f"{ref}/batches?wait=60", json={"dataset": dataset}), None
    for path in ("importance", "download?format=onnx", "report"):
        yield f"/{path}", call("GET", f"{ref}/{path}"), None
    for owner in (f"/datasets/{dataset}", ref):
        for plot in server.get(f"{owner}/plots")["items"]:
            options = {"params": {"target": "y"}} if owner != ref else {}
            yield (
                f"Picture: {plot['kind']}",
                call("GET", f"{owner}/plots/{plot['kind']}.png", **options),
                None,
            )


def milliseconds(work: Work | None) -> str:
    if work is None:
        return ""
    start = time.perf_counter()
    work()
    return f"{1000 * (time.perf_counter() - start):,.0f}"


if __name__ == "__main__":
    times: dict[str, list[str]] = {}
    with running_server() as running:
        for rows in SIZES:
            for part in (uploads, uses):
                for label, ours, theirs in part(running, mixed_table(rows)):
                    times.setdefault(label, []).extend(map(milliseconds, (ours, theirs)))
    header = [f"{rows:,} rows{whose}, ms" for rows in SIZES for whose in ("", ", pandas")]
    print_table(["First call", *header], ([label, *each] for label, each in times.items()))
