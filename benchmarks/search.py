"""Whole jobs over HTTP against `GridSearchCV(n_jobs=2)`, on the same grid, folds and scaling.

    python -m benchmarks.search [ROW ...]

Our time runs from `POST /jobs` to the stored model, with the table already uploaded. The peer's is
its `fit` with the refit, on arrays in memory and with its processes already started.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1, make_regression
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor

from benchmarks.harness import Server, print_table, running_server

Arrays = tuple[np.ndarray, np.ndarray]
# A job shorter than this is timed three times, and the middle time is taken.
REPEAT_UNDER_S = 1.0


@dataclass(frozen=True)
class Row:
    regressor: str
    table: Callable[[], Arrays]
    grid: dict[str, list[Any]]
    steps: list[Any]
    """The peer's, after its scaler. The first takes the grid."""
    goal: float
    tolerance: float
    """For the two best cross-validated RMSEs, as a share."""
    params: dict[str, Any] = field(default_factory=dict)
    leave_one_out: bool = False


def lines() -> Arrays:
    x, y = make_regression(50_000, 50, n_informative=20, noise=30, random_state=0)
    return x + 0.5 * x[:, :1], y


def curves(rows: int, width: int) -> Callable[[], Arrays]:
    return lambda: make_friedman1(rows, width, noise=1, random_state=0)


def cosine() -> Arrays:
    random = np.random.default_rng(0)
    x = random.random(200)
    return x[:, None], np.cos(1.5 * np.pi * x) + random.normal(0, 0.1, len(x))


def alphas(low: float, high: float) -> dict[str, list[Any]]:
    return {"alpha": np.geomspace(low, high, 40).tolist()}


def neighbours(rows: int, width: int) -> Row:
    grid = {"n_neighbors": list(range(1, 21))}
    return Row("knn", curves(rows, width), grid, [KNeighborsRegressor()], 5, 1e-9)


def gaussian_process(width: int) -> GaussianProcessRegressor:
    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(width)) + kernels.WhiteKernel()
    return GaussianProcessRegressor(kernel, normalize_y=True)


ROUNDS = {"n_estimators": list(range(25, 301, 25))}
ROWS = {
    "ridge": Row("ridge", lines, alphas(1e-2, 1e4), [Ridge()], 10, 1e-9),
    "lasso": Row("lasso", lines, alphas(1e-3, 10), [Lasso()], 10, 1e-5),
    "elastic_net": Row("elastic_net", lines, alphas(1e-4, 1), [ElasticNet()], 10, 1e-5),
    "polynomial": Row(
        "polynomial",
        cosine,
        {"degree": list(range(1, 11))},
        [PolynomialFeatures(), LinearRegression()],
        goal=30,
        tolerance=1e-9,
        leave_one_out=True,
    ),
    "knn": neighbours(10_000, 8),
    "knn_wide": neighbours(10_000, 50),
    "random_forest": Row(
        "random_forest",
        curves(2000, 8),
        {"max_depth": [4, 8, 12, None], "n_estimators": [25, 50, 100]},
        [RandomForestRegressor(random_state=0)],
        goal=3,
        tolerance=0.01,
    ),
    "gradient_boosting": Row(
        "gradient_boosting",
        curves(10_000, 10),
        ROUNDS,
        [LGBMRegressor(n_jobs=1, verbose=-1)],
        goal=3,
        tolerance=0.01,
    ),
    "xgboost": Row("xgboost", curves(10_000, 10), ROUNDS, [XGBRegressor(n_jobs=1)], 3, 0.01),
    "gaussian_process": Row(
        "gaussian_process",
        curves(600, 8),
        {},
        [gaussian_process(8)],
        goal=3,
        tolerance=0.02,
        params={"kernel": "constant * rbf + white"},
    ),
    "svr": Row(
        "svr",
        curves(3000, 8),
        {"C": [0.3, 3, 30], "gamma": [0.03, 0.1, 0.3], "epsilon": [0.1]},
        [SVR()],
        goal=2,
        tolerance=0.01,
    ),
}


def time_ours(server: Server, row: Row, x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Seconds, and the winner's cross-validated RMSE."""
    dataset = server.upload(pl.DataFrame(x).with_columns(y=y))
    request = {
        "regressor": row.regressor,
        "params": row.params,
        "search": row.grid,
        "cv": {"method": "loo" if row.leave_one_out else "kfold"},
    }
    times: list[float] = []
    while not times or (len(times) < 3 and times[0] < REPEAT_UNDER_S):
        start = time.perf_counter()
        model = server.train(dataset, "y", **request)
        times.append(time.perf_counter() - start)
    return float(np.median(times)), model["metrics"]["cv"]["rmse"]


def time_peer(row: Row, x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The folds are of one size, so the mean of their squared errors is the pooled one."""
    steps = [(f"step{index}", step) for index, step in enumerate(row.steps)]
    search = GridSearchCV(
        Pipeline([("scale", StandardScaler()), *steps]),
        {f"step0__{name}": values for name, values in row.grid.items()},
        scoring="neg_mean_squared_error",
        cv=LeaveOneOut() if row.leave_one_out else KFold(5, shuffle=True, random_state=0),
        n_jobs=2,
    )
    # Both of the peer's processes start, and import what they need, before the clock does.
    Parallel(n_jobs=2)(delayed(_hold)(search) for _ in range(2))
    start = time.perf_counter()
    search.fit(x, y)
    return time.perf_counter() - start, float(np.sqrt(-search.best_score_))


def _hold(_: object) -> None:
    time.sleep(0.5)


def measure(server: Server, names: list[str], misses: list[str]) -> Iterator[list[str]]:
    for name in names:
        row = ROWS[name]
        x, y = row.table()
        (seconds, rmse), (peer_s, peer_rmse) = time_ours(server, row, x, y), time_peer(row, x, y)
        speed_up, difference = peer_s / seconds, rmse / peer_rmse - 1
        if speed_up < row.goal or abs(difference) > row.tolerance:
            misses.append(name)
        yield [
            name,
            f"{len(x):,} × {x.shape[1]}",
            f"{seconds:.2f} s",
            f"{peer_s:.2f} s",
            f"{speed_up:.1f}×",
            f"{row.goal:g}×",
            f"{difference:+.1e}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    names, misses = parser.parse_args().rows or list(ROWS), list[str]()
    if unknown := set(names) - set(ROWS):
        parser.error(f"no row is called {', '.join(unknown)}")
    header = [
        "Search",
        "Table",
        "fitline",
        "GridSearchCV",
        "Faster",
        "Goal",
        "RMSE, ours/theirs − 1",
    ]
    warnings.simplefilter("ignore", ConvergenceWarning)
    with running_server() as server:
        print_table(header, measure(server, names, misses))
    if misses:
        raise SystemExit(f"Too slow, or the scores differ: {', '.join(misses)}")


if __name__ == "__main__":
    main()
