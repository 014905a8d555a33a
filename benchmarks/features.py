"""Each upload format, way of predicting, explanation and picture, on a small and a long table.

Each is a first call on its table, after one pass over another has woken the server's helpers.
Beside it is the same work in this process, with pandas or with the pipeline of plain_uses.py.
"""

import gzip
import io
import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd
import polars as pl

from benchmarks.harness import Server, print_table, running_server
from benchmarks.measure import measured
from benchmarks.plain_uses import PlainModel
from benchmarks.tables import mixed_table
from fitline.client import Client

SIZES = (100, 50_000)
# Workbooks take the benchmark's own writer minutes at the full size.
MAX_WORKBOOK_ROWS = 5000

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
    f"xlsx, at most {MAX_WORKBOOK_ROWS:,} rows": (
        lambda table, file: table.head(MAX_WORKBOOK_ROWS).write_excel(file),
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


def call(server: Server, method: str, path: str, **options: Any) -> Work:
    return lambda: server.http.request(method, path, **options).raise_for_status()


def predictions(
    server: Server, model: Any, table: pl.DataFrame, plain: PlainModel
) -> Iterator[Case]:
    ref, post = f"/models/{model['id']}", partial(call, server, "POST")
    typed = table.drop("y").with_columns(pl.col("day").cast(pl.String))
    rows, csv, parquet = typed.to_dicts(), typed.write_csv(), plain.table.to_parquet()
    one, first = {"model": model["id"], "rows": rows[:1]}, plain.table.head(1)
    yield "One row, which loads the model", post("/predict", json=one), partial(plain.load, first)
    bounded, explained = one | {"interval": 0.9}, one | {"explain": True}
    yield "One row with an interval", post("/predict", json=bounded), partial(plain.predict, first)
    yield "One row explained", post("/predict", json=explained), partial(plain.explain, first)

    def from_json(body: str, frame: Callable[[Any], pd.DataFrame]) -> Work:
        return lambda: json.dumps(plain.predict(frame(json.loads(body)))["prediction"].tolist())

    body = json.dumps({"model": model["id"], "rows": rows})
    theirs = from_json(body, lambda sent: pd.DataFrame(sent["rows"]))
    yield "All rows as JSON objects", post("/predict", content=body), theirs
    body = json.dumps({"dataframe_split": {"columns": typed.columns, "data": typed.rows()}})
    theirs = from_json(body, lambda sent: pd.DataFrame(**sent["dataframe_split"]))
    yield "All rows, MLflow's call", post(f"{ref}/invocations", content=body), theirs
    tensors = [
        {"name": name, "shape": [len(cells)], "data": cells}
        | {"datatype": "FP64" if typed[name].dtype.is_numeric() else "BYTES"}
        for name, cells in typed.to_dict(as_series=False).items()
    ]
    body = json.dumps({"inputs": tensors})
    theirs = from_json(
        body, lambda sent: pd.DataFrame({t["name"]: t["data"] for t in sent["inputs"]})
    )
    yield "All rows, the Open Inference call", post(f"/v2{ref}/infer", content=body), theirs
    yield (
        "All rows as CSV, with intervals",
        post(
            f"/predict?model={model['id']}&interval=0.9",
            content=csv,
            headers={"Accept": "text/csv"},
        ),
        lambda: plain.predict(pd.read_csv(io.StringIO(csv))).to_csv(),
    )
    by_client = partial(Client(server.url).model(model["id"]).predict, plain.table)
    yield "All rows from pandas, by the client", by_client, partial(plain.predict, plain.table)
    yield (
        "A batch job, with its drift report",
        post(f"{ref}/batches?wait=60", json={"dataset": model["dataset"]}),
        lambda: plain.predict(pd.read_parquet(io.BytesIO(parquet))).to_parquet(),
    )


def explanations(server: Server, model: Any, plain: PlainModel) -> Iterator[Case]:
    ref, get, pictures = f"/models/{model['id']}", partial(call, server, "GET"), plain.pictures()
    yield "Importance", get(f"{ref}/importance"), plain.importance
    yield "ONNX download", get(f"{ref}/download?format=onnx"), None
    yield "Report, with its pictures", get(f"{ref}/report"), None
    for owner, query in ((f"/datasets/{model['dataset']}", "?target=y"), (ref, "")):
        for plot in server.get(f"{owner}/plots")["items"]:
            yield f"Picture: `{plot['kind']}`", get(plot["png"] + query), pictures.get(plot["kind"])


def cases(server: Server, table: pl.DataFrame) -> Iterator[Case]:
    yield from uploads(server, table)
    model = server.train(server.upload(table), "y", regressor="gradient_boosting", params={})
    plain = PlainModel(table.to_pandas())
    yield from predictions(server, model, table, plain)
    yield from explanations(server, model, plain)


def timed(work: Work | None, pid: int) -> tuple[str, str]:
    if work is None:
        return "", ""
    with measured(pid) as cost:
        work()
    return f"{1000 * cost.seconds:,.0f}", f"{cost.megabytes:,.0f}"


if __name__ == "__main__":
    lines: dict[str, list[str]] = {}
    with running_server() as running:
        for _, ours, theirs in cases(running, mixed_table(200, seed=1)):
            ours(), theirs and theirs()
        for rows in SIZES:
            for label, ours, theirs in cases(running, mixed_table(rows)):
                milliseconds, peak = timed(ours, running.process.pid)
                line = lines.setdefault(label, [label])
                line += [milliseconds, timed(theirs, os.getpid())[0], *[peak] * (rows == SIZES[-1])]
    header = [name for rows in SIZES for name in (f"{rows:,} rows, ms", "Script")]
    print_table(["Call", *header, "Peak MB"], lines.values())
