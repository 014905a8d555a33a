"""The Gaussian process."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain
from typing import Literal, Self

import numpy as np
from pydantic import Field, field_validator

from fitline.errors import BadInput, Notice, quoted, suggest
from fitline.inference.forms import KernelSum, LocalKernel
from fitline.learning.data.arrays import some_of
from fitline.learning.data.folds import Folds
from fitline.learning.preprocessing.construction import with_pairs
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.folds import EncodedFolds
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.preprocessing.terms import term_names
from fitline.learning.regressors.base import Description, Estimator, FoldFits, Regressor, Size
from fitline.learning.regressors.kernels.kernel_parser import parse_kernel

MAX_EXACT_ROWS = 3000
INDUCING_POINTS = 800
TUNING_ROWS = 1000
MAX_COLUMNS = 500
# With fewer rows, those that several folds have in common are too few to tune on.
_MIN_ROWS_TO_SHARE = 1500
_MAX_SHARED_ROWS = 100_000
_TUNING_SHARE_OF_TIME = 0.6
_RETUNING_SHARE = 0.6


class GaussianProcess(Regressor):
    """A smooth curve or surface with its own uncertainty, from a kernel that you can write."""

    name = "gaussian_process"
    family = "kernels"

    kernel: str = Field(
        "constant * matern + constant * linear",
        max_length=20_000,
        description="A sum of products of constant, white, linear, rbf, matern, rational_quadratic "
        "and periodic. Lengths and periods are in the columns' units, and start the fit.",
    )
    alpha: float | None = Field(
        None,
        ge=0,
        le=1e100,
        description="The noise's variance. Without this or white in the kernel, it is fitted.",
    )
    normalize_y: bool = Field(True, description="Centre and scale the target for the fit.")
    optimizer: Literal["fmin_l_bfgs_b"] | None = Field(
        "fmin_l_bfgs_b", description="Null keeps the kernel's hyperparameters as written."
    )
    max_iter: int = Field(60, ge=3, le=1000, description="The most steps of the optimizer.")
    tuning_rows: int = Field(
        TUNING_ROWS,
        ge=20,
        le=10_000,
        description="The most rows that the kernel's hyperparameters are fitted on.",
    )
    inducing_points: int | None = Field(
        None,
        ge=10,
        le=6000,
        description=f"By default the fit is exact up to {MAX_EXACT_ROWS:,} rows, "
        f"and uses {INDUCING_POINTS} points above that.",
    )
    n_neighbors: int | None = Field(
        None,
        ge=2,
        le=200,
        description="Predict each row from this many nearest rows, in place of inducing points. "
        "It follows fine detail in a long table, and gives no std.",
    )

    @field_validator("kernel")
    @classmethod
    def _check_kernel(cls, kernel: str) -> str:
        parse_kernel(kernel)
        return kernel

    def encoding(self) -> EncodingOptions:
        """A written kernel sees a date as one column, unless it names the date's waves."""
        return EncodingOptions(
            categories="means",
            calendar="none" if "kernel" in self.model_fields_set else "waves",
            named_terms=frozenset(self._named_terms()),
            add_missing_indicator=True,
            target="standard" if self.normalize_y else "own",
        )

    def check(self, size: Size) -> None:
        if size.width > MAX_COLUMNS:
            raise BadInput(
                "too_many_columns",
                f"'gaussian_process' takes at most {MAX_COLUMNS} columns, and this job has "
                f"{size.width:,}. Name fewer features, or use ridge or svr.",
            )
        is_any_unnamed = any(
            piece.name == "periodic" and piece.arguments.get("column") is None
            for piece in chain(*parse_kernel(self.kernel))
        )
        if is_any_unnamed and len(size.features) > 1:
            raise BadInput(
                "bad_parameter",
                "kernel: periodic acts on one feature. "
                f"Name it, as in periodic(column={size.features[0]!r}).",
            )
        known = set[str]().union(*map(term_names, size.features))
        for name in self._named_terms():
            if name not in known:
                hint = suggest(name, size.features)
                raise BadInput("bad_parameter", f"kernel: {quoted(name)} is not a feature. {hint}")

    def cost_terms(self, size: Size) -> dict[str, float]:
        tuned, steps = min(size.rows, self.tuning_rows), self.max_iter / 2 if self.optimizer else 0
        if self.n_neighbors is not None:
            return {"local_steps": 1e-5 * steps * tuned, "index": 1e-6 * size.rows * size.width}
        names = ({piece.name for piece in product} for product in parse_kernel(self.kernel))
        kernels = sum(not each <= {"constant", "white", "linear"} for each in names) or 1
        steps *= kernels
        points = min(self._points(size.rows) or size.rows, size.rows)
        return {
            "start": 0.01,
            "steps": 5e-4 * steps,
            "step_kernels": 4e-8 * steps * tuned**2,
            "step_factoring": 3e-11 * steps * tuned**3,
            "kernel": 1e-8 * (1 + kernels) * size.rows * points,
            "distances": 1.5e-10 * kernels * size.rows * points * size.width,
            # An exact fit is one Cholesky factor. Inducing points also multiply all rows by theirs.
            "solving": (1e-11 if points == size.rows else 5e-11) * size.rows * points**2,
        }

    def build(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.kernels.gaussian_process_solver import (
            GaussianProcessSolver,
        )

        return GaussianProcessSolver(
            self._with_noise(),
            encoded.terms,
            alpha=self.alpha or 0.0,
            max_iter=self.max_iter if self.optimizer else 0,
            tuning_rows=self.tuning_rows,
            inducing_points=self._points(len(encoded.y)),
            n_neighbors=self.n_neighbors,
            keeps_std=encoded.is_served,
            random_state=encoded.seed,
        )

    def fit(self, encoded: EncodedData) -> Estimator:
        return self.build(encoded).fit(encoded.x, encoded.y, encoded.weights, encoded.until)

    def form(self, estimator: Estimator) -> KernelSum | LocalKernel:
        form: KernelSum | LocalKernel = estimator.form_
        return form

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        rows, points = len(encoded.y), len(estimator.form_.points)
        is_induced = self.n_neighbors is None and (self._points(rows) or rows) < rows
        description = Description(
            details={
                "kernel": estimator.kernel_,
                "log_marginal_likelihood": estimator.log_likelihood_,
                "likelihood_rows": min(rows, self.tuning_rows) if is_induced else rows,
                "inducing_points": points if is_induced else None,
            }
        )
        if is_induced:
            detail = (
                f"With {rows:,} rows, the Gaussian process is fitted on {points:,} inducing points."
            )
            description.warnings.append(Notice(code="inducing_points", detail=detail))
        return description

    def _named_terms(self) -> Iterator[str]:
        for piece in chain(*parse_kernel(self.kernel)):
            column, lengths = piece.arguments.get("column"), piece.arguments.get("length_scale")
            yield from [column] if column else lengths if isinstance(lengths, dict) else ()

    def _with_noise(self) -> str:
        """The kernel, with noise added where the user gave none.

        A series wanders as well as jitters. Without a term for that, the trend shortens its length
        to follow the wandering, and then turns back soon after the last row.
        """
        pieces = {piece.name: piece for each in parse_kernel(self.kernel) for piece in each}
        if self.alpha is not None or "white" in pieces:
            return self.kernel
        noise = "white"
        if "periodic" in pieces and self.optimizer:
            column = pieces["periodic"].arguments.get("column")
            along = f", column={column!r}" if column else ""
            noise += f" + constant(0.01) * matern(nu=0.5{along})"
        return f"({self.kernel.strip()}\n) + {noise}"

    def _points(self, rows: int) -> int | None:
        return self.inducing_points or (INDUCING_POINTS if rows > MAX_EXACT_ROWS else None)


class SharedKernelProcess(GaussianProcess):
    """A Gaussian process whose hyperparameters, which cost most, are fitted once for several folds.

    They are never fitted on a row that those folds hold out, which would flatter the score.
    """

    tunes_on_folds = True

    @classmethod
    def fit_folds(cls, candidates: Sequence[Self], folds: EncodedFolds) -> FoldFits:
        (process,), groups, fits = candidates, tuning_groups(folds.data.folds), []
        # Only its kernel is wanted, so it solves on next to no points.
        tuner = process.model_copy(update={"inducing_points": 10})
        for done, group in enumerate(groups):
            rows = reduce(np.intersect1d, (folds.data.folds.split(fold)[0] for fold in group))
            seconds = _TUNING_SHARE_OF_TIME * (folds.until - time.time()) / (len(groups) - done)
            own = replace(
                folds, indices=group, encoding=with_pairs(folds.data, rows, folds.encoding)
            )
            started = time.time()
            shared = own.encode(some_of(rows, _MAX_SHARED_ROWS), started + seconds)
            tuned = process.given | {"kernel": tuner.fit(shared).kernel_}
            tuning_seconds = time.time() - started
            fixed = GaussianProcess.model_validate(tuned | {"optimizer": None})
            fits.append(GaussianProcess.fit_folds([fixed], own))
        # Other rows may be encoded a little differently, so a refit tunes again from this kernel.
        steps = max(round(_RETUNING_SHARE * process.max_iter), 3)
        return replace(
            fits[-1],
            candidates=[GaussianProcess.model_validate(tuned | {"max_iter": steps})],
            fit_seconds=[fits[-1].fit_seconds[0] + _RETUNING_SHARE * tuning_seconds],
            folds=[fold for each in fits for fold in each.folds],
            models=lambda index: [model for each in fits for model in each.models(index)],
        )


def tuning_groups(folds: Folds) -> list[list[int]]:
    """The folds that share a kernel's hyperparameters."""
    indices = list(range(len(folds)))
    if folds.method == "time" or folds.labels.shape[1] < _MIN_ROWS_TO_SHARE:
        return [[index] for index in indices]
    if np.mean(folds.labels < 0) > 0.3:
        return [indices]
    return [indices[: len(indices) // 2], indices[len(indices) // 2 :]]
