"""Refit a model's regressor on growing shares of its rows."""

from collections.abc import Iterator

from fitline.learning.data import Data
from fitline.learning.explanations.learning_curve import (
    LearningCurve,
    contender_of,
    data_from_evidence,
    learning_curve,
)
from fitline.learning.features import with_exact_names
from fitline.learning.gathering import gather
from fitline.learning.request import TrainingRequest
from fitline.store import datasets, models
from fitline.store.loading import load_evidence, load_predictor
from fitline.store.models import Model
from fitline.store.queue import Result, Step
from fitline.worker.tasks import Task


def run(task: Task) -> Iterator[Step | Result]:
    model = models.resolve(task.store, str(task.job.input_model))
    for event in learning_curve(contender_of(model), _data(task, model), task.cores):
        if isinstance(event, LearningCurve):
            yield Result(result=event.model_dump(mode="json"))
        else:
            yield Step(*event)


def _data(task: Task, model: Model) -> Data:
    store = task.store
    request = TrainingRequest.model_validate(model.provenance.request, extra="ignore")
    if task.job.dataset is not None:
        table = datasets.load(store, datasets.get(store, task.job.dataset))
        return gather(with_exact_names(request, table.columns), table, None)[0]
    schema = load_predictor(store, model).schema
    return data_from_evidence(request, schema, load_evidence(store, model))
