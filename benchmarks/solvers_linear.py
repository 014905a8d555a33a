"""Our linear, robust and network solvers against scikit-learn's, alone on the same encoded rows.

    python -m benchmarks.solvers_linear [ROW ...]

Each cell is our CPU time on one thread, how many times faster that is, and our RMSE over
scikit-learn's, on new rows without noise. A search is the regressor's default one, for which
scikit-learn gets its own shortcut.

A row that is named for an objective is a whole `linear` job, with its five folds and intervals,
beside the same six fits by statsmodels and by the quicker of scikit-learn's solvers. Its cells
are our time, and how many times faster that is than each.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
import statsmodels.api as sm
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.tools.sm_exceptions import IterationLimitWarning
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table
from benchmarks.measure import cpu_seconds
from fitline.learning.plan import plan_training
from fitline.learning.preprocessing.encoding import EncodedData, encode
from fitline.learning.regressors import REGRESSORS
from fitline.learning.regressors.base import Size
from fitline.learning.request import TrainingRequest
from fitline.learning.training import train
from fitline.tables.columns import Column
from fitline.tables.table import Table

SHAPES = ((200, 5), (5000, 20), (100_000, 50))
TEST_ROWS = 1000
REPEAT_FOR_S = 0.3
FAMILIES = {
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.5),
}
POWERS = {"poisson": 1, "gamma": 2, "tweedie": 1.5}
# Past this, scikit-learn's linear programme takes minutes.
MAX_ROWS_FOR_HIGHS = 5000


@dataclass(frozen=True)
class Case:
    candidates: list[Any]
    encoded: EncodedData
    X_test: np.ndarray

    def search(self) -> np.ndarray:
        return np.asarray(self.candidates[0].sweep(self.candidates, self.encoded, self.X_test))

    def single_fit(self) -> np.ndarray:
        (regressor,) = self.candidates
        return np.asarray(regressor.form(regressor.fit(self.encoded)).predict(self.X_test))

    def fitting(self, estimator: Any) -> Callable[[], np.ndarray]:
        return lambda: estimator.fit(self.encoded.x, self.encoded.y).predict(self.X_test)

    @cached_property
    def fitted(self) -> Any:
        """Our estimator, from which the library's takes the values that we choose by default."""
        return self.candidates[0].fit(self.encoded)


Peer = Callable[[], np.ndarray]


def least_squares(case: Case) -> Peer:
    return case.fitting(linear_model.LinearRegression())


def ridge(case: Case) -> Peer:
    """With a copy of the target for each alpha, `Ridge` makes its Gram matrix once."""
    alphas = np.array([each.alpha for each in case.candidates])
    targets = np.tile(case.encoded.y[:, None], len(alphas))
    return lambda: linear_model.Ridge(alphas).fit(case.encoded.x, targets).predict(case.X_test).T


def elastic_net(case: Case) -> Peer:
    x, y = case.encoded.x, case.encoded.y
    alphas = [each.alpha for each in case.candidates]
    l1_ratio = getattr(case.candidates[0], "l1_ratio", 1.0)

    def path() -> np.ndarray:
        means = x.mean(axis=0)
        _, slopes, _ = linear_model.enet_path(
            x - means, y - y.mean(), l1_ratio=l1_ratio, alphas=alphas, precompute=True, tol=1e-8
        )
        return np.asarray(((case.X_test - means) @ slopes + y.mean()).T)

    return path


def gradient_descent(case: Case) -> Peer:
    """scikit-learn has none, so the peer is as many steps in NumPy, with their losses."""
    x, y, fitted = case.encoded.x, case.encoded.y, case.fitted

    def steps() -> np.ndarray:
        gram, moments, slopes = x.T @ x / len(y), y @ x / len(y), np.zeros(x.shape[1])
        losses = []
        for _ in range(fitted.n_iter_):
            gradient = gram @ slopes - moments
            losses.append(slopes @ (gradient - moments))
            slopes -= fitted.learning_rate_ * gradient
        return np.asarray(case.X_test @ slopes)

    return steps


def sgd(case: Case) -> Peer:
    """`SGDRegressor.fit`, which keeps no loss history. Its `tol` is absolute, on half the loss."""
    estimator = linear_model.SGDRegressor(
        penalty=None,
        learning_rate="adaptive",
        eta0=case.fitted.learning_rate_,
        tol=1e-4 * case.fitted.loss_curve_[-1] / 2,
        random_state=0,
    )
    return case.fitting(estimator)


def sgd_with_history(case: Case) -> Peer:
    """A `partial_fit` for each of our epochs, with the rate falling as far as ours does."""
    x, y, fitted = case.encoded.x, case.encoded.y, case.fitted
    rates = np.geomspace(fitted.learning_rate_, fitted.learning_rate_ / 1000, fitted.n_iter_)

    def epochs() -> np.ndarray:
        random, losses = np.random.RandomState(0), []
        estimator = linear_model.SGDRegressor(
            penalty=None, learning_rate="constant", random_state=random
        )
        for rate in rates:
            estimator.eta0 = rate
            estimator.partial_fit(x, y)
            losses.append(np.mean(np.square(x @ estimator.coef_ + estimator.intercept_ - y)))
        return np.asarray(estimator.predict(case.X_test))

    return epochs


def huber(case: Case) -> Peer:
    return case.fitting(linear_model.HuberRegressor(alpha=case.fitted.alpha, max_iter=1000))


def ransac(case: Case) -> Peer:
    threshold, trials = case.candidates[0].residual_threshold, case.fitted.max_trials
    return case.fitting(
        linear_model.RANSACRegressor(
            residual_threshold=threshold, max_trials=trials, random_state=0
        )
    )


def network(case: Case) -> Peer:
    """The same layers, batches and epochs, in single precision as ours is."""
    ours = case.candidates[0].build(case.encoded).get_params()
    del ours["until"]
    estimator = MLPRegressor(**ours, n_iter_no_change=ours["max_iter"])
    x, y = case.encoded.x.astype(np.float32), case.encoded.y.astype(np.float32)
    return lambda: estimator.fit(x, y).predict(case.X_test.astype(np.float32))


@dataclass(frozen=True)
class Row:
    regressor: str
    peer: Callable[[Case], Peer]
    params: dict[str, Any] | None = None
    """None for the default search."""
    outlier_size: float = 0
    """What is added to a fifth of the targets."""
    jitter: float = 1
    """How far each column strays from what all of them share. Less is nearer to collinear."""


ROWS = {
    "linear": Row("linear", least_squares, {}),
    "ridge": Row("ridge", ridge, {"alpha": 1.0}),
    "ridge_search": Row("ridge", ridge),
    "lasso": Row("lasso", elastic_net, {"alpha": 0.01}),
    "lasso_search": Row("lasso", elastic_net),
    "elastic_net_search": Row("elastic_net", elastic_net),
    "gradient_descent": Row("gradient_descent", gradient_descent, {}),
    "sgd": Row("sgd", sgd, {}),
    "sgd_with_history": Row("sgd", sgd_with_history, {}),
    "huber": Row("huber", huber, {}, outlier_size=50),
    "huber_collinear": Row("huber", huber, {}, outlier_size=50, jitter=0.01),
    "huber_huge_outliers": Row("huber", huber, {"alpha": 0}, outlier_size=1e9),
    "ransac": Row("ransac", ransac, {}, outlier_size=50),
    "ransac_with_threshold": Row("ransac", ransac, {"residual_threshold": 2.5}, outlier_size=50),
    "neural_network": Row("neural_network", network, {}),
}


def make_case(row: Row, rows: int, width: int) -> tuple[Case, np.ndarray]:
    """Correlated columns and a target with noise of 1; and the test rows' noiseless targets."""
    kind, random = REGRESSORS[row.regressor], np.random.default_rng(0)
    x = random.normal(scale=row.jitter, size=(rows + TEST_ROWS, width))
    x += random.normal(size=(len(x), 1))
    truth = x @ random.normal(size=width)
    y = truth[:rows] + random.normal(size=rows)
    y[::5] += row.outlier_size * random.normal(1, 0.2, len(y[::5]))
    frame = pl.DataFrame(x[:rows]).with_columns(y=y)
    table = Table(frame, [Column(name, "number") for name in frame.columns], {})
    data = plan_training(TrainingRequest(target="y", regressor="mean"), table).data
    if row.params is None:
        search: dict[str, Any] = kind.default_search(Size(rows, width, float(y.std())))
        rest = {name: values[0] for name, values in search.items()}
        candidates = [kind.model_validate(rest | {"alpha": each}) for each in search["alpha"]]
    else:
        candidates = [kind.model_validate(row.params)]
    encoded = encode(data, data.training_rows, candidates[0].encoding())
    case = Case(candidates, encoded, encoded.encoder.apply(x[rows:]))
    return case, encoded.target.apply(truth[rows:])


def measure(work: Peer, truth: np.ndarray) -> tuple[float, float]:
    """The least CPU seconds of a few runs, and the best candidate's RMSE."""
    rmse = np.sqrt(np.mean(np.square(work() - truth), axis=-1)).min()
    return cpu_seconds(work, REPEAT_FOR_S), float(rmse)


def compare(row: Row, shape: tuple[int, int]) -> str:
    case, truth = make_case(row, *shape)
    ours = case.search if row.params is None else case.single_fit
    (seconds, rmse), (peer_s, peer_rmse) = map(
        partial(measure, truth=truth), (ours, row.peer(case))
    )
    return f"{seconds * 1e3:.3g} ms, {peer_s / seconds:.1f}×, {rmse / peer_rmse:.3g}"


def compare_job(objective: str, shape: tuple[int, int]) -> str:
    random, power = np.random.default_rng(0), POWERS.get(objective)
    x = random.normal(size=shape) + random.normal(size=(shape[0], 1))
    slopes = random.normal(size=shape[1])
    mean = np.exp(0.7 * x @ slopes / np.std(x @ slopes))
    counts, noise = random.poisson(mean).astype(float), random.gamma(2, 0.5, len(x))
    y = {"poisson": counts, "tweedie": counts * noise}.get(objective, mean * noise)
    frame = pl.DataFrame(x).with_columns(y=y)
    table = Table(frame, [Column(name, "number") for name in frame.columns], {})
    request = TrainingRequest.model_validate(
        {"target": "y", "regressor": "linear", "objective": objective}
    )
    splits = [*KFold(5, shuffle=True, random_state=0).split(x), (slice(None), slice(1))]

    def statsmodels() -> None:
        design = sm.add_constant(x)
        for rows, held in splits:
            if power is None:
                model = sm.QuantReg(y[rows], design[rows])
            else:
                model = sm.GLM(y[rows], design[rows], FAMILIES[objective])
            model.fit().predict(design[held])

    def scikit_learn(estimator: Any) -> None:
        for rows, held in splits:
            make_pipeline(StandardScaler(), estimator).fit(x[rows], y[rows]).predict(x[held])

    if power is None:
        peers = [linear_model.QuantileRegressor(alpha=0)] if len(y) <= MAX_ROWS_FOR_HIGHS else []
    else:
        peers = [
            linear_model.TweedieRegressor(power=power, alpha=0, solver=solver, tol=1e-8)
            for solver in ("lbfgs", "newton-cholesky")
        ]
    ours = cpu_seconds(lambda: list(train(plan_training(request, table), cores=1)), REPEAT_FOR_S)
    ratios = [cpu_seconds(partial(scikit_learn, each), REPEAT_FOR_S) / ours for each in peers]
    last = f"{min(ratios):.1f}×" if ratios else "-"
    return f"{ours * 1e3:.0f} ms, {cpu_seconds(statsmodels, REPEAT_FOR_S) / ours:.1f}×, {last}"


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", IterationLimitWarning)
    header = ["Solver", *(f"{rows:,} × {width}" for rows, width in SHAPES)]
    cells = {name: partial(compare, row) for name, row in ROWS.items()}
    cells |= {name: partial(compare_job, name) for name in (*POWERS, "absolute_error")}
    lines = ([name, *map(cells[name], SHAPES)] for name in names or cells)
    with threadpool_limits(1):
        print_table(header, lines)


if __name__ == "__main__":
    main(sys.argv[1:])
