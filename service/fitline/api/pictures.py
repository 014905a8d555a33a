"""Pictures and explanations of stored things, for the routes and the pages. These block."""

from weakref import WeakKeyDictionary

from fitline.api.serving.model_cache import LoadedModel, cache_of
from fitline.charts import searches, training_curves
from fitline.charts.catalogue import JobPlot
from fitline.charts.chart import Chart
from fitline.charts.columns import Columns
from fitline.charts.model_view import ModelView
from fitline.errors import BadInput, Conflict, NotFound
from fitline.explanations.learning_curve import CORE_SECONDS, LearningCurve
from fitline.learning.request import TrainingRequest
from fitline.store import datasets, jobs, models
from fitline.store.jobs import Job, NewJob
from fitline.store.models import StoredModel
from fitline.store.rows import Paging
from fitline.store.store import Store

CURVE = "learning_curve"
# A view remembers its importance for as long as its model stays loaded.
_views: WeakKeyDictionary[LoadedModel, ModelView] = WeakKeyDictionary()


def columns_of(store: Store, dataset_id: str) -> Columns:
    dataset = datasets.get(store, dataset_id)
    return Columns(datasets.scan(store, dataset), dataset.layout, dataset.rows)


def view_of(store: Store, model: StoredModel) -> ModelView:
    loaded = cache_of(store).wait_for(model)
    return _views.setdefault(loaded, ModelView(model, loaded.predictor, loaded.reference))


def job_chart(
    store: Store, job_id: str, kind: JobPlot, regressor: str | None = None, param: str | None = None
) -> Chart:
    job, candidates = jobs.get(store, job_id), jobs.candidates(store, job_id)
    if job.kind != "train":
        raise NotFound(
            "plot_not_available", f"Only training jobs have plots, and this is '{job.kind}'."
        )
    metric = TrainingRequest.model_validate(job.request, extra="ignore").metric
    if kind == "comparison":
        return searches.comparison(candidates, metric, _winner(store, job))
    return searches.validation_curve(candidates, metric, regressor, param)


def _winner(store: Store, job: Job) -> StoredModel | None:
    try:
        return models.resolve(store, job.model) if job.model else None
    except NotFound:
        return None


def learning_curve_job(store: Store, model: StoredModel) -> Job:
    """The job that has the model's curve or is making it, which is queued if there is none."""
    earlier = jobs.page(store, Paging(limit=1), kind=CURVE, input_model=model.id).items
    if earlier and earlier[0].status not in ("failed", "cancelled"):
        return earlier[0]
    try:
        dataset: str | None = datasets.get(store, model.dataset).id
    except NotFound:
        # The rows kept with the model will do, unless its folds came from a column.
        cv = TrainingRequest.model_validate(model.provenance.request, extra="ignore").cv
        if cv.column is not None:
            detail = (
                f"A learning curve on '{cv.method}' folds needs the model's dataset, which was "
                "deleted. Upload it and train again."
            )
            raise Conflict("dataset_deleted", detail) from None
        dataset = None
    # Its cost is unknown until the table is loaded, but a small table's is small.
    cells = len(model.features) * (model.metrics.cv.rows if model.metrics.cv else 0)
    seconds = min(1 + 1e-4 * cells, CORE_SECONDS)
    new = NewJob(CURVE, {"model": model.id}, seconds, dataset=dataset, input_model=model.id)
    # Requests that arrive together make the same key, and so share one job.
    return jobs.enqueue(store, new, f"{CURVE}:{earlier[0].id if earlier else model.id}")


def learning_curve_chart(model: StoredModel, ended: Job) -> Chart:
    if ended.error is not None:
        raise BadInput(ended.error.code, ended.error.detail)
    if ended.result is None:
        raise Conflict("job_cancelled", f"The curve's job {ended.id} was cancelled. Ask again.")
    return training_curves.learning_curve(model, LearningCurve.model_validate(ended.result))
