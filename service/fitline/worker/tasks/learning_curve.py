"""Refit a model on growing shares of its rows."""

from collections.abc import Iterator

from fitline.explanations.learning_curve import (
    LearningCurve,
    data_from_reference_rows,
    learning_curve,
    recipe_of,
)
from fitline.explanations.recipe import blend_recipe
from fitline.learning.auto.outlook import affordable_rows, thinned
from fitline.learning.data.arrays import Data
from fitline.learning.data.features import with_exact_names
from fitline.learning.data.from_tables import gather
from fitline.learning.request import TrainingRequest
from fitline.store import datasets, models
from fitline.store.loading import load_predictor, load_reference_rows
from fitline.store.models import Model
from fitline.store.queue import Result, Step
from fitline.worker.tasks import Task


def run(task: Task) -> Iterator[Step | Result]:
    model = models.resolve(task.store, str(task.job.input_model))
    data = _data(task, model)
    if model.regressor == "auto":
        # The members were sized for the rows that the job's budget allowed.
        data = thinned(data, affordable_rows(data, data.request.auto_budget_s * task.cores))
    recipe = (blend_recipe if model.regressor == "auto" else recipe_of)(model, data)
    for event in learning_curve(recipe, data, task.cores):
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
    return data_from_reference_rows(
        request, load_predictor(store, model), load_reference_rows(store, model)
    )
