"""Each objective's solver, around the least squares or the ridge that it takes its terms from."""

from fitline.learning.objectives import Objective
from fitline.learning.regressors.linear.least_squares_solver import LeastSquares
from fitline.learning.regressors.linear.linear_model import LinearModel
from fitline.learning.regressors.linear.log_link_solver import LogLinear
from fitline.learning.regressors.linear.penalised_solver import GramRidge
from fitline.learning.regressors.linear.quantile_solver import LinearQuantile


def for_objective(
    solver: LeastSquares | GramRidge, objective: Objective, is_rough: bool = False
) -> LinearModel:
    """A rough fit has the exact one's loss to about five digits, in far fewer steps."""
    if objective.power:
        return LogLinear(solver, objective, 1e-2 if is_rough else LogLinear.tol)
    if objective.quantile is not None:
        return LinearQuantile(solver, objective, 1e-5 if is_rough else LinearQuantile.tol)
    return solver
