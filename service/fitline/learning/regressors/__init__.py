"""The catalogue of regressors. Their solvers are imported only by a process that fits."""

from fitline.learning.regressors.auto import Auto
from fitline.learning.regressors.base import Regressor
from fitline.learning.regressors.kernels.gaussian_process import GaussianProcess
from fitline.learning.regressors.kernels.knn import Knn
from fitline.learning.regressors.kernels.svr import Svr
from fitline.learning.regressors.linear.gradient_descent import GradientDescent, Sgd
from fitline.learning.regressors.linear.least_squares import (
    Exponential,
    LinearRegression,
    Logarithmic,
    PolynomialRegression,
    Power,
)
from fitline.learning.regressors.linear.penalised import ElasticNet, Lasso, Ridge
from fitline.learning.regressors.linear.robust import Huber, Ransac
from fitline.learning.regressors.mean import Mean
from fitline.learning.regressors.neural.neural_network import NeuralNetwork
from fitline.learning.regressors.trees.adaboost import AdaBoost
from fitline.learning.regressors.trees.forests import DecisionTree, ExtraTrees, RandomForest
from fitline.learning.regressors.trees.gradient_boosting import GradientBoosting
from fitline.learning.regressors.trees.xgboost import XGBoost
from fitline.learning.request import Params

_CLASSES: tuple[type[Regressor], ...] = (
    ElasticNet,
    Exponential,
    GradientDescent,
    Lasso,
    LinearRegression,
    Logarithmic,
    PolynomialRegression,
    Power,
    Ridge,
    Sgd,
    Huber,
    Ransac,
    AdaBoost,
    DecisionTree,
    ExtraTrees,
    GradientBoosting,
    RandomForest,
    XGBoost,
    GaussianProcess,
    Svr,
    Auto,
    Knn,
    Mean,
    NeuralNetwork,
)
REGRESSORS = {each.name: each for each in _CLASSES}


def stored_regressor(name: str, params: Params) -> Regressor:
    """From a stored model's or candidate's parameters, which may also describe its encoding."""
    kind = REGRESSORS[name]
    return kind.model_validate({key: params[key] for key in params if key in kind.model_fields})
