"""Each regressor's served form against a library's `predict` for a model of the same size.

Ours starts from raw values and checks its results. The library's linear models get a scaler, and a
logarithm where ours takes one; its other models get rows that are already encoded. The trees in
`auto` are set against LightGBM's. Both sides may use every core. Each cell is our time, and how
many times faster that is.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import monotonic, perf_counter
from typing import Any

import numpy as np
import polars as pl
from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import AdaBoostRegressor, ExtraTreesRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits
from xgboost import XGBRegressor

from benchmarks.harness import print_table
from fitline.inference.component import Component
from fitline.inference.encoder import OP, Op
from fitline.inference.forms import (
    Dense,
    KernelSum,
    Linear,
    LocalKernel,
    Neighbours,
    Polynomial,
    Trees,
)
from fitline.learning.events import Outcome, Trained
from fitline.learning.plan import plan_training
from fitline.learning.regressors import REGRESSORS
from fitline.learning.request import TrainingRequest
from fitline.learning.results import ModelSummary
from fitline.learning.training import train
from fitline.tables.read import read_table
from fitline.worker.machine import usable_cores

SIZES = (1, 1000, 100_000)
TRAINING_ROWS = 2000
AUTO_S = 8
X, Y = make_friedman1(TRAINING_ROWS + max(SIZES), noise=0.3, random_state=0)


def trained(regressor: str) -> Trained:
    with tempfile.TemporaryDirectory() as folder:
        table = pl.DataFrame(X[:TRAINING_ROWS]).with_columns(y=np.abs(Y[:TRAINING_ROWS]))
        table.write_parquet(path := Path(folder, "table"))
        request = TrainingRequest(target="y", regressor=regressor)
        plan = plan_training(request, read_table(path))
    deadline = monotonic() + AUTO_S if regressor == "auto" else None
    *_, outcome = train(plan, deadline=deadline, cores=usable_cores())
    assert isinstance(outcome, Outcome)
    return outcome.models[0]


def library_trees(form: Trees, summary: ModelSummary) -> Any:
    params: dict[str, Any] = summary.params
    match summary.regressor:
        case "decision_tree":
            return DecisionTreeRegressor(**params)
        case "random_forest":
            return RandomForestRegressor(**params, n_jobs=-1)
        case "extra_trees":
            return ExtraTreesRegressor(**params, n_jobs=-1)
        case "adaboost":
            tree = DecisionTreeRegressor(max_depth=params["max_depth"])
            return AdaBoostRegressor(tree, n_estimators=len(form.roots))
        case "xgboost":
            return XGBRegressor(**params, n_jobs=usable_cores())
    trees = len(form.roots)
    leaves = max((len(form.nodes) // trees + 1) // 2, 2)
    return LGBMRegressor(n_estimators=trees, num_leaves=leaves, min_child_samples=1, verbose=-1)


def library_twin(component: Component, summary: ModelSummary) -> Any:
    """The library's fitted estimator of the same shape."""
    x, y, form = component.encoder.apply(X[:TRAINING_ROWS]), Y[:TRAINING_ROWS], component.form
    match form:
        case Linear():
            is_transformed = set(component.encoder.steps[:, OP]) == {Op.TRANSFORM}
            log = [FunctionTransformer(np.log)] if is_transformed else []
            return make_pipeline(*log, StandardScaler(), LinearRegression()).fit(
                _fed(component, X[:TRAINING_ROWS]), y
            )
        case Polynomial():
            degree = len(_ancestry(form.products.parents))
            return make_pipeline(PolynomialFeatures(degree), LinearRegression()).fit(x, y)
        case Neighbours() | LocalKernel():
            return KNeighborsRegressor(form.count, n_jobs=-1).fit(form.points, form.targets)
        case Dense():
            layers = [len(bias) for bias in form.biases[:-1]]
            return MLPRegressor(
                hidden_layer_sizes=layers, activation=form.activation, max_iter=1
            ).fit(x, y)
        case KernelSum() if not form.noise:
            return SVR(epsilon=0).fit(form.points, form.weights)
        case KernelSum():
            factors = [each for product in form.kernel.products for each in product.factors]
            kernel = (
                kernels.Matern(nu=factors[0].a) if factors[0].shape == "matern" else kernels.RBF()
            )
            twin = GaussianProcessRegressor(kernel, alpha=1, optimizer=None)
            return twin.fit(form.points, form.weights)
        case Trees():
            return library_trees(form, summary).fit(x, y)


def compare(model: Trained) -> list[object]:
    predictor = model.predictor
    twins = [library_twin(component, model.summary) for component in predictor.components]
    cells: list[object] = [model.summary.regressor]
    for size in SIZES:
        rows = X[-size:]
        theirs = 0.0
        for component, twin in zip(predictor.components, twins, strict=True):
            with threadpool_limits(usable_cores()):
                theirs += _seconds(partial(twin.predict, _fed(component, rows)))
        with threadpool_limits(1):
            ours = min(
                _seconds(partial(predictor.answer, rows, threads=n)) for n in {1, usable_cores()}
            )
        cells.append(f"{ours * 1e3:.3g} ms, {theirs / ours:.1f}×")
    return cells


def _fed(component: Component, rows: np.ndarray) -> np.ndarray:
    is_column_for_column = len(component.encoder.steps) == rows.shape[1]
    return (
        rows
        if isinstance(component.form, Linear) and is_column_for_column
        else component.encoder.apply(rows)
    )


def _ancestry(parents: np.ndarray) -> list[int]:
    """The last term, its parent, and so on."""
    terms = [len(parents) - 1]
    while parents[terms[-1]] >= 0:
        terms.append(parents[terms[-1]])
    return terms


def _seconds(work: Callable[[], object]) -> float:
    """The fastest of as many runs as fit in a twentieth of a second."""
    times: list[float] = []
    while sum(times) < 0.05:
        started = perf_counter()
        work()
        times.append(perf_counter() - started)
    return min(times)


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    header = ["Regressor", *(f"{size:,} rows" for size in SIZES)]
    print_table(header, [compare(trained(name)) for name in names or REGRESSORS])


if __name__ == "__main__":
    main(sys.argv[1:])
