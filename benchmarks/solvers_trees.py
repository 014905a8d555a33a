"""Our tree, kernel and neighbour solvers against the libraries', each alone on the same rows.

    python -m benchmarks.solvers_trees [GROUP ...]

Each cell is our CPU time on one thread, and how many times faster that is. A solver is ours only
at about twice the library's speed, or for something that the library lacks. Of the searches for
neighbours, only ours gives a tie to the earlier row.

NumPy vectorises `exp` only with AVX-512. To time a processor without it, set
NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR", NUMBA_CPU_NAME=haswell and
NUMBA_CPU_FEATURES=+avx2,+fma.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numba
import numpy as np
from scipy import spatial
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import AdaBoostRegressor, ExtraTreesRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table
from benchmarks.measure import cpu_seconds
from fitline.inference.forms import Trees
from fitline.inference.forms.kernel_functions import decay
from fitline.inference.nearest import index_for
from fitline.learning.preprocessing.terms import Term
from fitline.learning.regressors.kernels.gaussian_process_solver import GaussianProcessSolver
from fitline.learning.regressors.kernels.svr_solver import SvrParams, svr_path
from fitline.learning.regressors.trees.growing import PresortedTree, grow_forest, grow_tree

Work = Callable[[], np.ndarray]
Pair = tuple[Work, Work]
"""Ours and the library's."""

TEST_ROWS = 500
NEIGHBOURS = 20


@dataclass(frozen=True)
class Table:
    x: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def error(self, predictions: np.ndarray) -> float:
        return float(np.sqrt(np.mean((predictions - self.y_test) ** 2)))


def make_table(rows: int, width: int) -> Table:
    x, y = make_friedman1(rows + TEST_ROWS, max(width, 5), noise=1, random_state=0)
    x, y = (x[:, :width] - 0.5) * np.sqrt(12), (y - y.mean()) / y.std()
    return Table(x[:rows], y[:rows], x[rows:], y[rows:])


def fitting(estimator: Any, table: Table) -> Work:
    return lambda: clone(estimator).fit(table.x, table.y).predict(table.X_test)


def tree(table: Table) -> Pair:
    estimator = DecisionTreeRegressor(random_state=0)

    def ours() -> np.ndarray:
        return Trees.of([grow_tree(estimator, table.x, table.y).served()]).predict(table.X_test)

    return ours, fitting(estimator, table)


def forest(kind: Any, max_features: float, table: Table) -> Pair:
    size = max(25_000 // len(table.y), 3)
    estimator = kind(size, max_features=max_features, random_state=0)

    def ours() -> np.ndarray:
        trees = grow_forest(estimator, table.x, table.y, None, threads=1)
        return Trees.of(each.served(1 / size) for each in trees).predict(table.X_test)

    return ours, fitting(estimator, table)


def adaboost(table: Table) -> Pair:
    boosted = partial(AdaBoostRegressor, n_estimators=5, random_state=0)
    ours, theirs = (boosted(kind(max_depth=8)) for kind in (PresortedTree, DecisionTreeRegressor))
    return fitting(ours, table), fitting(theirs, table)


def svr(costs: list[float], table: Table) -> Pair:
    """libsvm is given the kernel matrix, computed once for all the values of C."""
    gamma = 1 / table.x.shape[1]
    path = [SvrParams("rbf", C, 0.03, gamma, 3, 0, 1e-3, 10**8) for C in costs]

    def theirs() -> np.ndarray:
        train, test = (rbf_kernel(rows, table.x, gamma) for rows in (table.x, table.X_test))
        machines = (SVR(**asdict(params) | {"kernel": "precomputed"}) for params in path)
        return np.array([each.fit(train, table.y).predict(test) for each in machines])

    return lambda: svr_path(path, table.x, table.y, None, table.X_test), theirs


def gaussian_process(table: Table) -> Pair:
    width = table.x.shape[1]
    terms = [Term(f"x{index}", index, "number") for index in range(width)]
    ours = GaussianProcessSolver("constant * rbf + white", terms, max_iter=60)
    kernel = 1.0 * kernels.RBF(np.full(width, np.sqrt(width))) + kernels.WhiteKernel(0.1)
    theirs = fitting(GaussianProcessRegressor(kernel), table)
    return lambda: ours.fit(table.x, table.y).form_.predict(table.X_test), theirs


def scipy_search(points: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    index = spatial.KDTree(points, leafsize=32)
    return lambda rows: index.query(rows, NEIGHBOURS)[1]


def numpy_search(points: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    half_norms = np.einsum("ij,ij->i", points, points) / 2
    return lambda rows: np.argpartition(half_norms - rows @ points.T, NEIGHBOURS)[:, :NEIGHBOURS]


def neighbours(peer: Callable[[np.ndarray], Any], batch: int, table: Table) -> Pair:
    index, batches = index_for(table.x, 2.0), np.split(table.X_test, TEST_ROWS // batch)

    def averaging(search: Callable[[np.ndarray], np.ndarray]) -> Work:
        return lambda: table.y[np.vstack([search(rows) for rows in batches])].mean(axis=1)

    return averaging(lambda rows: index.query(rows, NEIGHBOURS)[1]), averaging(peer(table.x))


def numpy_decay(values: np.ndarray) -> np.ndarray:
    negated = np.negative(values)
    return np.exp(negated, out=negated)


@numba.njit(fastmath=True)
def numba_decay(values: np.ndarray) -> np.ndarray:
    return np.exp(-values)


def exponential(peer: Callable[[np.ndarray], np.ndarray], table: Table) -> Pair:
    """Weighted sums of a kernel, a block of rows at a time as in serving."""
    squares = spatial.distance.cdist(table.X_test, table.x, "sqeuclidean")
    blocks = np.array_split(squares, 1 + squares.size // 2**15)

    def summing(function: Callable[[np.ndarray], np.ndarray]) -> Work:
        return lambda: np.concatenate([function(block) @ table.y for block in blocks])

    return summing(decay), summing(peer)


Sizes = list[tuple[int, int]]
GROUPS: dict[str, tuple[Sizes, dict[str, Callable[[Table], Pair]]]] = {
    "trees": (
        [(300, 8), (3000, 8), (30_000, 30)],
        {
            "One tree": tree,
            "Random forest": partial(forest, RandomForestRegressor, 0.5),
            "Extra trees": partial(forest, ExtraTreesRegressor, 0.8),
            "AdaBoost": adaboost,
        },
    ),
    "svr": (
        [(300, 8), (2000, 50), (5000, 8)],
        {"One fit": partial(svr, [1]), "Four values of C": partial(svr, [0.3, 1, 3, 10])},
    ),
    "gaussian_process": ([(100, 5), (300, 8), (800, 8)], {"Tuned": gaussian_process}),
    "kd_tree": (
        [(1000, 4), (8000, 8), (100_000, 8)],
        {
            "One row, SciPy": partial(neighbours, scipy_search, 1),
            "Many rows, SciPy": partial(neighbours, scipy_search, 100),
        },
    ),
    "scan": (
        [(1000, 50), (8000, 50), (50_000, 50)],
        {
            "One row, NumPy": partial(neighbours, numpy_search, 1),
            "Many rows, NumPy": partial(neighbours, numpy_search, 100),
        },
    ),
    "exp": (
        [(300, 8), (3000, 8), (20_000, 8)],
        {"NumPy": partial(exponential, numpy_decay), "Numba": partial(exponential, numba_decay)},
    ),
}


def measure(name: str) -> Iterator[list[str]]:
    sizes, rows = GROUPS[name]
    tables = [make_table(*size) for size in sizes]
    for label, make_pair in rows.items():
        cells, errors = [], []
        for table in tables:
            ours, theirs = make_pair(table)
            errors.append(table.error(ours()) / table.error(theirs()))
            seconds = cpu_seconds(ours)
            cells.append(f"{1000 * seconds:,.1f} ms, {cpu_seconds(theirs) / seconds:.1f}×")
        yield [label, *cells, f"{min(errors):.3f} to {max(errors):.3f}"]


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in sys.argv[1:] or GROUPS:
        sizes = [f"{rows:,} × {width}" for rows, width in GROUPS[name][0]]
        with threadpool_limits(1):
            print_table([name, *sizes, "RMSE, ours/theirs"], measure(name))
        print()


if __name__ == "__main__":
    main()
