"""A written kernel's hyperparameters, and the gradient of a loss with respect to their logs.

A loss of the kernel matrix K changes by `sum(by_matrix * dK)`, where `by_matrix` is its gradient by
K. For a length scale a feature, that sum is one matrix product, so no n × n × d array is made.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from fitline.errors import BadInput, quoted, suggest
from fitline.inference.compiled import Floats, Ints
from fitline.inference.forms.kernels import Factor, Kernel, Product, Shape, squares_within
from fitline.learning.preprocessing.seasons import strongest_cycle
from fitline.learning.preprocessing.terms import Term, term_names
from fitline.learning.regressors.kernels.kernel_parser import BaseKernel

_SHAPES: dict[str, Shape] = {
    "linear": "dot",
    "rbf": "rbf",
    "matern": "matern",
    "rational_quadratic": "rational_quadratic",
    "periodic": "periodic",
}
# The one hyperparameter that a base kernel has beside its lengths.
_SCALAR_NAMES = {
    "constant": "constant_value",
    "white": "noise_level",
    "linear": "sigma_0",
    "rational_quadratic": "alpha",
    "periodic": "length_scale",
}


@dataclass(frozen=True)
class KernelValues:
    """Of one base kernel. `lengths` (a period, for `periodic`) are in encoded units."""

    base: BaseKernel
    columns: Ints
    lengths: Floats
    free_lengths: int
    """One where the columns share a length."""
    scalar: float

    @property
    def size(self) -> int:
        return self.free_lengths + (self.base.name in _SCALAR_NAMES)

    def moved(self, logs: Floats) -> "KernelValues":
        lengths = self.lengths * np.exp(logs[: self.free_lengths] if self.free_lengths else 0)
        return replace(
            self, lengths=lengths, scalar=self.scalar * np.exp(logs[self.free_lengths :].sum())
        )

    def factor(self, width: int) -> Factor:
        scales = np.zeros(width)
        scales[self.columns] = 1 / self.lengths
        name = self.base.name
        special = {"matern": self.base.arguments.get("nu", 1.5), "linear": self.scalar**2}
        return Factor(_SHAPES[name], scales, float(special.get(name, self.scalar)))

    def gradient(
        self, factor: Factor, x: Floats, squares: Floats, values: Floats, by_matrix: Floats
    ) -> Floats:
        """By the logs of these values. `by_matrix` is by this base kernel's own matrix."""
        if factor.shape == "dot":
            return np.array([2 * factor.a * by_matrix.sum()])
        slopes, by_scalar = _derivatives(factor, squares, values)
        slopes *= by_matrix
        z = x[..., self.columns] / self.lengths
        by_length = -4 * (z * (z * slopes.sum(axis=-1)[..., None] - slopes @ z))
        by_length = by_length.reshape(-1, len(self.columns)).sum(axis=0)
        by_length = by_length.sum(keepdims=True) if self.free_lengths == 1 else by_length
        if by_scalar is None:
            return np.asarray(by_length)
        return np.append(by_length, np.vdot(by_matrix, by_scalar))


@dataclass(frozen=True)
class Hyperparameters:
    products: list[list[BaseKernel]]
    by_kernel: dict[BaseKernel, KernelValues]
    width: int

    @classmethod
    def starting(
        cls, products: list[list[BaseKernel]], terms: list[Term], x: Floats, y: Floats
    ) -> "Hyperparameters":
        """The written values, and values to suit the data where none is written."""
        bases = dict.fromkeys(base for product in products for base in product)
        return cls(products, {base: _start(base, terms, x, y) for base in bases}, len(terms))

    def moved(self, logs: Floats) -> "Hyperparameters":
        ends = np.cumsum([own.size for own in self.by_kernel.values()])
        moves = zip(self.by_kernel.values(), np.split(logs, ends[:-1]), strict=True)
        return replace(self, by_kernel={old.base: old.moved(move) for old, move in moves})

    @property
    def kernel(self) -> Kernel:
        """Without its noise."""
        signals = [product for product in self.products if not _is_noise(product)]
        return Kernel(
            tuple(Product(self._variance(p), tuple(map(self._factor, _shaped(p)))) for p in signals)
        )

    @property
    def noise(self) -> float:
        return sum(self._variance(product) for product in self.products if _is_noise(product))

    def matrices(self, x: Floats) -> "KernelMatrices":
        """For rows shaped (..., n, width)."""
        shaped = {}
        for base in _shaped(list(self.by_kernel)):
            factor = self._factor(base)
            if factor.shape == "dot":
                shaped[base] = np.zeros(0), factor.within(x)
            else:
                squares = squares_within(x * factor.scales)
                shaped[base] = squares, factor.of_squares(squares)
        return KernelMatrices(self, x, shaped)

    def text(self, terms: list[Term]) -> str:
        """The kernel as it could be written in a request, in the user's units."""
        texts = {base: _formatted(own, terms) for base, own in self.by_kernel.items()}
        return " + ".join(" * ".join(texts[base] for base in each) for each in self.products)

    def _variance(self, product: list[BaseKernel]) -> float:
        return float(np.prod([self.by_kernel[p].scalar for p in product if p.name not in _SHAPES]))

    def _factor(self, base: BaseKernel) -> Factor:
        return self.by_kernel[base].factor(self.width)


@dataclass(frozen=True)
class KernelMatrices:
    """Each base kernel's squared distances and values, on one set of rows."""

    of: Hyperparameters
    x: Floats
    shaped: dict[BaseKernel, tuple[Floats, Floats]]

    def signal(self) -> Floats:
        total = np.zeros((*self.x.shape[:-1], self.x.shape[-2]))
        for product in self.of.products:
            if not _is_noise(product):
                total += self._times(self.of._variance(product), _shaped(product))
        return total

    def gradient(self, by_matrix: Floats, by_noise: float) -> Floats:
        gradients = {base: np.zeros(each.size) for base, each in self.of.by_kernel.items()}
        for product in self.of.products:
            variance, shaped = self.of._variance(product), _shaped(product)
            by_variance = by_noise if _is_noise(product) else by_matrix.sum() if not shaped else 0.0
            for base in shaped:
                by_own = self._times(by_matrix, [each for each in shaped if each is not base])
                squares, values = self.shaped[base]
                own, factor = self.of.by_kernel[base], self.of._factor(base)
                gradients[base] += variance * own.gradient(factor, self.x, squares, values, by_own)
                by_variance = float(np.vdot(by_own, values))
            for base in set(product) - set(shaped):
                gradients[base] += variance * by_variance
        return np.concatenate(list(gradients.values()))

    def _times(self, start: Floats | float, bases: list[BaseKernel]) -> Floats:
        return reduce(np.multiply, (self.shaped[base][1] for base in bases), np.asarray(start))


def spreads_of(x: Floats) -> Floats:
    """Each column's natural unit of length, which its rare values do not stand far out of."""
    spreads = np.maximum(x.std(axis=0), np.ptp(x, axis=0) / 6)
    return np.where(spreads > 0, spreads, 1)


def _is_noise(product: list[BaseKernel]) -> bool:
    return any(base.name == "white" for base in product)


def _shaped(bases: list[BaseKernel]) -> list[BaseKernel]:
    """Those that depend on the rows, which `constant` and `white` do not."""
    return [base for base in bases if base.name in _SHAPES]


def _derivatives(factor: Factor, squares: Floats, values: Floats) -> tuple[Floats, Floats | None]:
    """A kernel's derivative by the squared distance, and by the log of its `scalar`."""
    a = factor.a
    if factor.shape == "rbf":
        return -0.5 * values, None
    if factor.shape == "rational_quadratic":
        base = 1 + squares / (2 * a)
        return -0.5 * values / base, values * (squares / (2 * base) - a * np.log(base))
    if factor.shape == "periodic":
        distances = np.sqrt(squares)
        slopes = -2 * (np.pi / a) ** 2 * values * np.sinc(2 * distances)
        return slopes, values * np.square(2 * np.sin(np.pi * distances) / a)
    reach = np.sqrt(2 * a * squares)
    if a == 0.5:
        return np.divide(-0.5 * values, reach, out=reach, where=reach > 1e-6), None
    if a == 1.5:
        reach += 1
        return np.divide(-1.5 * values, reach, out=reach), None
    return -5 / 6 * values * (1 + reach) / (1 + reach + reach * reach / 3), None


def _start(base: BaseKernel, terms: list[Term], x: Floats, y: Floats) -> KernelValues:
    name, given = base.name, base.arguments
    usual = {"constant": np.mean(y * y) or 1.0, "white": 0.1 * y.var() or 1e-6}.get(name, 1.0)
    scalar = float(given.get(_SCALAR_NAMES.get(name, ""), usual))
    columns = np.zeros(0, dtype=np.int64) if name not in _SHAPES else _columns(base, terms)
    if name not in _SHAPES or name == "linear":
        return KernelValues(base, columns, np.ones(len(columns)), 0, scalar)
    units = np.array([terms[column].scale for column in columns])
    lengths = spreads_of(x[:, columns]) * np.sqrt(len(columns))
    written = given.get("periodicity" if name == "periodic" else "length_scale")
    if isinstance(written, dict):
        named = np.array([written.get(terms[column].name, np.nan) for column in columns])
        lengths = np.where(np.isnan(named), lengths, named / units)
    elif isinstance(written, list) and len(written) != len(columns):
        raise BadInput(
            "bad_parameter",
            f"kernel: {name} has {len(written)} lengths for {len(columns)} columns.",
        )
    elif written is not None:
        lengths = np.asarray(written) / units
    elif name == "periodic" and (cycle := strongest_cycle(x[:, columns[0]], y)):
        lengths = np.array([cycle.period])
    return KernelValues(
        base, columns, lengths, 1 if isinstance(written, float) else len(columns), scalar
    )


def _columns(base: BaseKernel, terms: list[Term]) -> Ints:
    if (wanted := base.arguments.get("column")) is None:
        return np.arange(1 if base.name == "periodic" else len(terms))
    for index, term in enumerate(terms):
        if term.name in term_names(wanted):
            return np.array([index])
    hint = suggest(wanted, (term.name for term in terms))
    raise BadInput("bad_parameter", f"kernel: the fit has no column {quoted(wanted)}. {hint}")


def _formatted(own: KernelValues, terms: list[Term]) -> str:
    name, arguments = own.base.name, {}
    digits = ".9g" if name == "periodic" else ".6g"
    if own.free_lengths:
        used = [terms[column] for column in own.columns]
        lengths = [f"{n * term.scale:{digits}}" for n, term in zip(own.lengths, used, strict=True)]
        by_name = ", ".join(f"{t.name!r}: {n}" for t, n in zip(used, lengths, strict=True))
        key = "periodicity" if name == "periodic" else "length_scale"
        arguments[key] = lengths[0] if own.free_lengths == 1 else f"{{{by_name}}}"
    if name in _SCALAR_NAMES:
        arguments[_SCALAR_NAMES[name]] = f"{own.scalar:.6g}"
    arguments |= {k: repr(v) for k, v in own.base.arguments.items() if k in ("nu", "column")}
    if name in ("constant", "white"):
        return f"{name}({own.scalar:.6g})"
    return f"{name}({', '.join(f'{key}={value}' for key, value in arguments.items())})"
