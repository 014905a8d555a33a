"""A batch job: a model's predictions for a stored dataset, read a chunk at a time."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import BaseModel, Field
from threadpoolctl import threadpool_limits

from fitline.errors import BadInput, Notice, quoted
from fitline.inference.compiled import Floats
from fitline.inference.outputs import QUANTILES, Quantile, check_kept, check_quantile_count
from fitline.inference.predictor import Predictor, merged_notices
from fitline.inference.schema import Raw
from fitline.learning.objectives import objective_of
from fitline.learning.request import TrainingRequest
from fitline.learning.results import Scores
from fitline.learning.selection.metrics import Scorer
from fitline.monitoring.drift import Drift, DriftCounter
from fitline.store import datasets, models
from fitline.store.datasets import ROW_GROUP_ROWS, Dataset
from fitline.store.loading import load_predictor, load_reference_rows
from fitline.store.models import StoredModel
from fitline.store.queue import Result, Step
from fitline.store.store import Store
from fitline.tables.columns import QUANTITIES, category_key
from fitline.tables.names import kept_positions, positions
from fitline.tables.table import Table
from fitline.tables.types.conform import conform_table
from fitline.worker.tasks import Task

# Of a chunk's raw matrix, which text makes wide.
MAX_CHUNK_CELLS = 2**24


class BatchRequest(BaseModel, extra="forbid"):
    dataset: str = Field(description="The id of the dataset to predict for.")
    keep: list[str] = Field(
        default=[], description="Columns, such as ids, to put in the output, or `*`."
    )
    interval: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        default=None, description="Add bounds that hold this share of true values, such as 0.9."
    )
    quantiles: Annotated[list[Quantile], QUANTILES] = []


class BatchReport(BaseModel):
    model: str
    rows: int
    metrics: Scores | None = Field(description="On the rows that have the target, if any do.")
    drift: list[Drift]


def check(store: Store, dataset: Dataset, predictor: Predictor, request: BatchRequest) -> None:
    """Refuse what would fail the job whatever the later rows hold."""
    check_quantile_count(dataset.rows, request.quantiles)
    kept = [dataset.layout[index].name for index in _kept_indices(dataset, request.keep)]
    matrix, _ = _read(store, dataset, predictor, start=0, rows=1)
    check_kept(kept, predictor.answer(matrix, request.interval, request.quantiles).columns())


def run(task: Task) -> Iterator[Step | Result]:
    store, request = task.store, BatchRequest.model_validate(task.job.request, extra="ignore")
    dataset = datasets.get(store, request.dataset)
    model = models.resolve(store, str(task.job.input_model))
    predictor = load_predictor(store, model)
    drift = DriftCounter(predictor, load_reference_rows(store, model))
    chunks, notices = [], []
    threadpool_limits(1)
    step = min(ROW_GROUP_ROWS, MAX_CHUNK_CELLS // len(predictor.schema.owners))
    for start in range(0, dataset.rows, step):
        yield Step(start, dataset.rows)
        matrix, unseen = _read(store, dataset, predictor, start, step)
        answer = predictor.answer(
            matrix, request.interval, request.quantiles, threads=task.cores, first_row=start
        )
        drift.add(matrix)
        chunks.append(pl.DataFrame(answer.columns()))
        notices.append(unseen + answer.warnings)
    predicted = pl.concat(chunks)
    rows = datasets.scan(store, dataset)
    kept = [rows.select(pl.nth(_kept_indices(dataset, request.keep)))] if request.keep else []
    output = pl.concat([*kept, predicted.lazy()], how="horizontal")
    # Other readers of Parquet know no integers past 64 bits.
    output = output.cast({pl.Int128: pl.Decimal(38, 0)}, strict=False)
    report = BatchReport(
        model=model.id,
        rows=dataset.rows,
        metrics=_score(store, dataset, model, predicted["prediction"].to_numpy()),
        drift=drift.report(),
    )
    file = store.files.put(
        task.job.id,
        "parquet",
        lambda path: output.sink_parquet(path, row_group_size=ROW_GROUP_ROWS),
    )
    yield Step(dataset.rows, dataset.rows)
    notices.append([_drift_notice(each) for each in report.drift if each.level == "large"])
    yield Result(report.model_dump(), file, warnings=merged_notices(notices))


def _read(store: Store, dataset: Dataset, predictor: Predictor, start: int, rows: int) -> Raw:
    schema = predictor.schema
    indices = positions([column.name for column in dataset.layout], schema.names, "The dataset")
    frame = datasets.scan(store, dataset).select(pl.nth(indices)).slice(start, rows).collect()
    table = Table(frame, [dataset.layout[index] for index in indices], warnings=dataset.warnings)
    try:
        return schema.matrix(conform_table(table, schema.columns))
    except BadInput as problem:
        counted = f" Rows are counted here from row {start} of the dataset." if start else ""
        raise BadInput(problem.code, problem.detail + counted) from None


def _kept_indices(dataset: Dataset, keep: list[str]) -> list[int]:
    return kept_positions([column.name for column in dataset.layout], keep)


def _score(store: Store, dataset: Dataset, model: StoredModel, predicted: Floats) -> Scores | None:
    target = model.target
    indices = [
        index
        for index, column in enumerate(dataset.layout)
        if column.type in (*QUANTITIES, "boolean")
        and category_key(column.name) == category_key(target)
    ]
    if not indices:
        return None
    index = next((each for each in indices if dataset.layout[each].name == target), indices[0])
    cells = datasets.scan(store, dataset).select(pl.nth(index).cast(pl.Float64)).collect()
    actual = cells.to_series().to_numpy()
    is_known = ~np.isnan(actual)
    if not is_known.any():
        return None
    objective = objective_of(
        TrainingRequest.model_validate(model.provenance.request, extra="ignore")
    )
    return Scorer(actual[is_known], objective=objective)(predicted[is_known])


def _drift_notice(drift: Drift) -> Notice:
    return Notice(
        code="drift",
        detail=f"{quoted(drift.column)} is distributed quite differently from the training data "
        f"(stability index {drift.psi:.2f}), so errors may be larger than the model reports.",
        column=drift.column,
    )
