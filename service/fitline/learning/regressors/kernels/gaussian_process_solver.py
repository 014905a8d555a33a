"""Gaussian-process regression: exact, on inducing points, or on each row's neighbours."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from fitline.inference.compiled import Floats
from fitline.inference.forms import KernelSum, LocalKernel
from fitline.learning.data.arrays import some_of
from fitline.learning.preprocessing.terms import Term
from fitline.learning.regressors.kernels import likelihood
from fitline.learning.regressors.kernels.hyperparameters import Hyperparameters
from fitline.learning.regressors.kernels.kernel_parser import parse_kernel

# Enough rows for the matrix products to run at full speed, in tens of megabytes.
_ROWS_AT_ONCE = 4096
# A row's likelihood changes little with more neighbours than this, and costs their cube.
_TUNING_NEIGHBOURS = 12


@dataclass
class GaussianProcessSolver:
    """`terms` name the columns and give their units, in which the kernel is written."""

    kernel: str
    terms: list[Term]
    alpha: float = 0.0
    max_iter: int = 0
    tuning_rows: int = 1000
    inducing_points: int | None = None
    n_neighbors: int | None = None
    keeps_std: bool = True
    random_state: int = 0

    def fit(
        self, X: Floats, y: Floats, sample_weight: Floats | None = None, until: float = math.inf
    ) -> Self:
        """A row's weight divides its noise. The optimizer stops at `until` on the wall clock."""
        noise_ratios = np.ones(len(y))
        if sample_weight is not None:
            counts = sample_weight > 0
            X, y = X[counts], y[counts]
            noise_ratios = sample_weight[counts].mean() / sample_weight[counts]
        tuned = some_of(np.arange(len(y)), self.tuning_rows, self.random_state)
        found = Hyperparameters.starting(parse_kernel(self.kernel), self.terms, X[tuned], y[tuned])
        self.form_: KernelSum | LocalKernel
        self.log_likelihood_: float | None = None
        if self.n_neighbors is not None:
            # The nearest rows depend on the lengths, so they are found anew as those settle.
            for share in (0.3, 0.5, 1.0) if self.max_iter else ():
                rows = some_of(tuned, max(round(share * len(tuned)), 100))
                local = self._local(found, X, y, noise_ratios, _TUNING_NEIGHBOURS + 1)
                near = local.clusters(rows)
                loss = likelihood.local_loss(X[near], y[near], noise_ratios[near], self.alpha)
                found = likelihood.maximised(found, loss, X[rows], self.max_iter // 3, until)
            self.form_ = self._local(found, X, y, noise_ratios, self.n_neighbors)
        else:
            loss = likelihood.exact_loss(X[tuned], y[tuned], noise_ratios[tuned], self.alpha)
            if self.max_iter:
                found = self._tuned(found, loss, X[tuned], y[tuned], noise_ratios[tuned], until)
            if self.inducing_points is None or self.inducing_points >= len(y):
                self.form_ = self._exact(found, X, y, noise_ratios)
            else:
                self.form_ = self._induced(found, X, y, noise_ratios, self.inducing_points)
                self.log_likelihood_ = -loss(found)[0] if self.keeps_std else None
        self.kernel_ = found.text(self.terms)
        return self

    def _tuned(
        self,
        start: Hyperparameters,
        loss: likelihood.Loss,
        x: Floats,
        y: Floats,
        noise_ratios: Floats,
        until: float,
    ) -> Hyperparameters:
        """A third of the rows cost a twentieth as much, and get most of the way."""
        if len(y) >= 600:
            rough = likelihood.exact_loss(x[::3].copy(), y[::3], noise_ratios[::3], self.alpha)
            nearer = likelihood.maximised(start, rough, x[::3], self.max_iter // 2, until)
            start = min(start, nearer, key=lambda each: loss(each)[0])
        return likelihood.maximised(start, loss, x, self.max_iter, until)

    def _exact(
        self, found: Hyperparameters, x: Floats, y: Floats, noise_ratios: Floats
    ) -> KernelSum:
        covariance = found.kernel.between(x, x)
        covariance[np.diag_indices(len(y))] += (found.noise + self.alpha) * noise_ratios
        factor = likelihood.cholesky(covariance)
        weights = linalg.cho_solve((factor, True), y, check_finite=False)
        self.log_likelihood_ = -likelihood.negative_log_likelihood(factor, y, weights)
        explained = _inverse(factor).T if self.keeps_std else None
        return KernelSum(found.kernel, x, weights, 0.0, explained, found.noise)

    def _induced(
        self, found: Hyperparameters, x: Floats, y: Floats, noise_ratios: Floats, count: int
    ) -> KernelSum:
        """Ridge on all rows' kernels to a few points, whitened so that no digits are lost."""
        kernel = found.kernel
        points = np.unique(x[some_of(np.arange(len(y)), count, self.random_state)], axis=0)
        among = kernel.between(points, points)
        among[np.diag_indices(len(points))] *= 1 + 1e-12
        whitener = _inverse(likelihood.cholesky(among))
        precisions = 1 / np.sqrt(noise_ratios * (found.noise + self.alpha + 1e-14))
        gram, moments = np.eye(len(points)), np.zeros(len(points))
        for start in range(0, len(y), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            block = kernel.between(x[some], points).T
            block = linalg.blas.dtrmm(1.0, whitener, block, lower=True, overwrite_b=True)
            block *= precisions[some]
            gram += block @ block.T
            moments += block @ (y[some] * precisions[some])
        weights = whitener.T @ linalg.cho_solve((likelihood.cholesky(gram), True), moments)
        form = KernelSum(kernel, points, weights, noise=found.noise)
        if not self.keeps_std:
            return form
        sizes, directions = linalg.eigh(gram)
        return replace(
            form, explained=whitener.T @ (directions * np.sqrt(1 - 1 / np.maximum(sizes, 1)))
        )

    def _local(
        self, found: Hyperparameters, x: Floats, y: Floats, noise_ratios: Floats, count: int
    ) -> LocalKernel:
        noises = (found.noise + self.alpha) * noise_ratios
        return LocalKernel(found.kernel, x, y, noises, min(count, len(y)))


def _inverse(factor: Floats) -> Floats:
    return np.asarray(linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])
