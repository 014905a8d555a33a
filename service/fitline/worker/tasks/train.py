"""A training job: search, refit, and store the models' files."""

import platform
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module, metadata
from typing import Any

import joblib

from fitline.forecasting.jobs import plan_job, train_job
from fitline.forecasting.plan import ForecastPlan
from fitline.forecasting.request import ForecastingRequest
from fitline.inference.serialization import pack
from fitline.learning import training
from fitline.learning.events import Progress, Trained
from fitline.learning.plan import Plan
from fitline.settings import Settings
from fitline.store import datasets, jobs, models
from fitline.store.baselines import load_baseline
from fitline.store.errors import Unavailable
from fitline.store.files import StoredFile
from fitline.store.models import ModelFiles, NewModel, Provenance
from fitline.store.queue import Result, Step
from fitline.worker.tasks import Task

LIBRARIES = (
    "fitline",
    "scikit-learn",
    "numpy",
    "scipy",
    "polars",
    "lightgbm",
    "xgboost-cpu",
    "xgboost",
    "optuna",
    "joblib",
)
CLUSTER_PATIENCE_S = 5


def warm_up() -> None:
    training.warm_up()
    import_module("fitline.forecasting.training")
    # The API then finds these loops compiled.
    import_module("fitline.explanations.shapley")
    _versions()
    if Settings().scheduler_url:
        import_module("distributed")


def run(task: Task) -> Iterator[Step | Result]:
    store, job = task.store, task.job
    plan, provenance = _plan(task)
    saved = jobs.saved_candidates(store, job.id) if job.attempt > 1 else []
    stored: dict[Trained, NewModel] = {}
    with _spread(task, plan) as cores:
        for event in train_job(plan, saved=saved, deadline=task.deadline, cores=cores):
            if isinstance(event, Progress):
                yield Step(event.done, event.total, event.candidates)
                continue
            earlier = stored
            stored = {
                model: earlier.get(model) or NewModel(model.summary, provenance, _put(task, model))
                for model in event.models
            }
            yield Result(models=list(stored.values()), warnings=event.warnings, final=event.final)


def _plan(task: Task) -> tuple[Plan | ForecastPlan, Provenance]:
    store, job = task.store, task.job
    request = ForecastingRequest.model_validate(job.request, extra="ignore")
    dataset = datasets.get(store, str(job.dataset))
    test = datasets.get(store, job.test_dataset) if job.test_dataset else None
    baseline = models.resolve(store, job.input_model) if job.input_model else None
    plan = plan_job(
        request,
        datasets.load(store, dataset),
        datasets.load(store, test) if test else None,
        load_baseline(store, baseline) if baseline else None,
    )
    return plan, Provenance(
        dataset_sha256=dataset.sha256,
        test_dataset_sha256=test.sha256 if test else None,
        request=job.request | ({"baseline": job.input_model} if job.input_model else {}),
        seed=request.seed,
        versions=_versions(),
    )


@contextmanager
def _spread(task: Task, plan: Plan | ForecastPlan) -> Iterator[int]:
    """Send joblib's fits to the Dask cluster, if there is one. Gives the cores that they have."""
    if (url := task.store.settings.scheduler_url) is None or isinstance(plan, ForecastPlan):
        yield task.cores
        return
    distributed = import_module("distributed")
    try:
        with distributed.Client(url, timeout=CLUSTER_PATIENCE_S) as client:
            client.wait_for_workers(1, timeout=CLUSTER_PATIENCE_S)
            with joblib.parallel_config(backend="dask", scatter=[plan.data]):
                yield sum(client.nthreads().values())
    except (OSError, CancelledError, distributed.KilledWorker) as error:
        detail = "The Dask cluster does not answer, has no nodes, or lost the job's fits."
        raise Unavailable("cluster_unavailable", detail) from error


def _put(task: Task, model: Trained) -> ModelFiles:
    def put(role: str, content: Any) -> StoredFile:
        return task.store.files.put(task.job.id, f"{role}.joblib", partial(joblib.dump, content))

    return ModelFiles(
        predictor=put("predictor", pack(model.predictor)),
        evidence=put("evidence", pack(model.reference)),
    )


@cache
def _versions() -> dict[str, str]:
    found = {name: each.version for name in LIBRARIES for each in metadata.distributions(name=name)}
    return {"python": platform.python_version()} | found
