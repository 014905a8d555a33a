"""Fit a kernel's hyperparameters by the marginal likelihood."""

import time
from collections.abc import Callable

import numpy as np
from scipy import linalg, optimize

from fitline.errors import BadInput
from fitline.inference.compiled import Floats
from fitline.learning.regressors.kernels.hyperparameters import Hyperparameters, spreads_of

Loss = Callable[[Hyperparameters], tuple[float, Floats]]
"""The negative log likelihood, and its gradient by the logs of the hyperparameters."""

# The lengths of different columns are drawn towards each other by a prior this wide, in logs.
LENGTH_PRIOR_WIDTH = 1.5
# Bounds keep the line search from overflowing. A variance has a length's range twice over, and the
# noise may all but vanish.
_MAX_LOG_MOVE = 9.0
_MAX_LOG_MOVES = {"white": 20.0, "constant": 16.0}


def cholesky(matrix: Floats) -> Floats:
    """The lower factor. Where rounding breaks it, a little more is put on the diagonal."""
    size = float(np.mean(np.diagonal(matrix)))
    for jitter in (0, 1e-13, 1e-11, 1e-9, 1e-7, 1e-5):
        matrix[np.diag_indices_from(matrix)] += jitter * size
        factor, failed = linalg.lapack.dpotrf(matrix.T, lower=True)
        if not failed:
            return np.asarray(factor)
    raise BadInput("fit_failed", "The kernel matrix is singular. Raise alpha, or add white.")


def negative_log_likelihood(factor: Floats, y: Floats, solved: Floats) -> float:
    return float(
        y @ solved / 2 + np.log(np.diagonal(factor)).sum() + len(y) * np.log(2 * np.pi) / 2
    )


def exact_loss(x: Floats, y: Floats, noise_ratios: Floats, alpha: float) -> Loss:
    """A row's noise variance is the kernel's, plus `alpha`, times its entry in `noise_ratios`."""

    def loss(at: Hyperparameters) -> tuple[float, Floats]:
        matrices = at.matrices(x)
        covariance = matrices.signal()
        covariance[np.diag_indices(len(y))] += (at.noise + alpha) * noise_ratios
        factor = cholesky(covariance)
        solved = linalg.cho_solve((factor, True), y, check_finite=False)
        value = negative_log_likelihood(factor, y, solved)
        half = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        half = linalg.blas.dsyr(-1.0, solved, lower=True, a=half, overwrite_a=True)
        by_matrix = half.T + half
        by_matrix[np.diag_indices(len(y))] /= 2
        return value, matrices.gradient(by_matrix, np.diagonal(by_matrix) @ noise_ratios) / 2

    return loss


def local_loss(x: Floats, y: Floats, noise_ratios: Floats, alpha: float) -> Loss:
    """Of each cluster's first row, given its others. `x` is shaped (clusters, rows, width).

    All errors are taken to have one variance, so that this minimises their squares. With a variance
    for each, repeated rows would take over the fit.
    """
    precisions = 1 / noise_ratios[:, 0]
    diagonal = np.arange(y.shape[1])

    def loss(at: Hyperparameters) -> tuple[float, Floats]:
        matrices = at.matrices(x)
        covariance = matrices.signal()
        covariance[:, diagonal, diagonal] *= 1 + 1e-12
        covariance[:, diagonal, diagonal] += (at.noise + alpha) * noise_ratios
        solved = np.zeros((*y.shape, 2))
        sides = np.stack([-covariance[:, 1:, 0], y[:, 1:]], axis=-1)
        solved[:, 1:] = np.linalg.solve(covariance[:, 1:, 1:], sides)
        solved[:, 0, 0] = 1
        # The error of the first row's prediction is `contrast · y`.
        contrast, weights = solved[..., 0], solved[..., 1]
        errors = np.sum(contrast * y, axis=1)
        variance = np.mean(precisions * errors**2) + 1e-14
        other = -(precisions * errors / variance)[:, None] * weights
        pair = np.stack([contrast, other / 2], axis=-1)
        by_matrix = pair @ pair[..., ::-1].swapaxes(1, 2)
        value = len(errors) * (np.log(2 * np.pi * variance) + 1) / 2
        return float(value), matrices.gradient(by_matrix, np.sum(contrast * other * noise_ratios))

    return loss


def maximised(
    start: Hyperparameters, loss: Loss, x: Floats, max_steps: int, until: float
) -> Hyperparameters:
    """The hyperparameters near `start` with the least loss. `x` holds the rows that it covers."""
    strides, limits, priors, size = [], [], [], 0
    for base, own in start.by_kernel.items():
        stride = np.ones(own.size)
        if base.name == "periodic":
            # A period that is 1% off drifts by 1% of a cycle in every cycle, so it moves finely.
            stride[0] = 1 / (1 + 5 * np.ptp(x[:, own.columns]) / own.lengths[0])
        if own.free_lengths > 1 and not isinstance(base.arguments.get("length_scale"), list):
            offsets = np.log(own.lengths / spreads_of(x[:, own.columns]))
            priors.append((slice(size, size + own.free_lengths), offsets))
        strides.append(stride)
        limits.append(np.full(own.size, _MAX_LOG_MOVES.get(base.name, _MAX_LOG_MOVE)))
        size += own.size
    stride, limit = np.concatenate(strides), np.concatenate(limits)

    def objective(moves: Floats) -> tuple[float, Floats]:
        value, gradient = loss(start.moved(moves * stride))
        for where, offsets in priors:
            logs = moves[where] + offsets
            apart = (logs - logs.mean()) / LENGTH_PRIOR_WIDTH
            value += apart @ apart / 2
            gradient[where] += apart / LENGTH_PRIOR_WIDTH
        return value / len(x), gradient * stride / len(x)

    def stop_when_late(_: Floats) -> None:
        if time.time() > until:
            raise StopIteration

    best = optimize.minimize(
        objective,
        np.zeros(size),
        jac=True,
        callback=stop_when_late,
        method="L-BFGS-B",
        bounds=optimize.Bounds(-limit / stride, limit / stride),
        options={"maxfun": max_steps, "maxcor": 30, "ftol": 0.01 / len(x), "gtol": 0.01 / len(x)},
    )
    return start.moved(best.x * stride)
