"""Refit a model on growing shares of its rows."""

from collections.abc import Iterator

from fitline.explanations.history_curve import history_curve
from fitline.explanations.learning_curve import (
    LearningCurve,
    data_from_reference_rows,
    learning_curve,
)
from fitline.forecasting.request import ForecastingRequest
from fitline.inference.series.predictor import ForecastPredictor
from fitline.learning.data.arrays import Data
from fitline.learning.data.texts import reading_only
from fitline.learning.plan import job_data
from fitline.learning.request import TrainingRequest
from fitline.store import datasets, models
from fitline.store.loading import load_predictor, load_reference_rows
from fitline.store.models import StoredModel
from fitline.store.queue import Result, Step
from fitline.worker.tasks import Task


def run(task: Task) -> Iterator[Step | Result]:
    model = models.resolve(task.store, str(task.job.input_model))
    for event in _events(task, model):
        if isinstance(event, LearningCurve):
            yield Result(result=event.model_dump(mode="json"))
        else:
            yield Step(*event)


def _events(task: Task, model: StoredModel) -> Iterator[tuple[int, int] | LearningCurve]:
    request = ForecastingRequest.model_validate(model.provenance.request, extra="ignore")
    if model.forecast is None:
        return learning_curve(model, _data(task, model, request), task.cores)
    predictor = load_predictor(task.store, model)
    assert isinstance(predictor, ForecastPredictor)
    return history_curve(predictor, request.forecast_objective, request.seed)


def _data(task: Task, model: StoredModel, request: TrainingRequest) -> Data:
    store = task.store
    predictor = load_predictor(store, model)
    schema = predictor.schema
    # Earlier releases took a text as a category, and only the model's own rows still have it so.
    is_readable = not any(each.type == "text" and each.has_levels for each in schema.features)
    if task.job.dataset is not None and is_readable:
        table = datasets.load(store, datasets.get(store, task.job.dataset))
        return reading_only(job_data(request, table)[0], [schema.names[at] for at in schema.texts])
    return data_from_reference_rows(request, predictor, load_reference_rows(store, model))
