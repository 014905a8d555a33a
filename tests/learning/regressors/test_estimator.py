"""Our linear and neural estimators, under scikit-learn's own checks."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from fitline.learning.regressors.linear.gradient_descent_solver import (
    BatchGradientDescent,
    StochasticGradientDescent,
)
from fitline.learning.regressors.linear.huber_solver import ReweightedHuber
from fitline.learning.regressors.linear.least_squares_solver import LeastSquares
from fitline.learning.regressors.linear.penalised_solver import GramElasticNet, GramRidge
from fitline.learning.regressors.linear.ransac_solver import RansacEstimator
from fitline.learning.regressors.neural.network_solver import MultilayerPerceptron

ESTIMATORS = [
    LeastSquares(),
    GramRidge(),
    GramElasticNet(),
    BatchGradientDescent(),
    StochasticGradientDescent(),
    ReweightedHuber(),
    RansacEstimator(),
    MultilayerPerceptron(hidden_layer_sizes=(16,), max_iter=40),
]
WHY_WEIGHTS_ARE_NOT_REPEATS = {
    LeastSquares: "The check has more columns than rows, where the count of rows decides between "
    "the minimum-norm fit and dropping collinear terms.",
    RansacEstimator: "Trials draw rows at random, and a repeated row is drawn more often.",
    MultilayerPerceptron: "The batches and the penalty depend on the count of rows.",
}


def expected_failures(estimator):
    reason = WHY_WEIGHTS_ARE_NOT_REPEATS.get(type(estimator))
    return {"check_sample_weight_equivalence_on_dense_data": reason} if reason else {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures, xfail_strict=True)
def test_passes_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # One check skips without it.
    check(estimator)
