"""A written kernel's free numbers, and the gradient of a loss with respect to them.

Any loss of a kernel matrix K has the gradient `sum(pull * dK)`, where `pull` is its derivative by
K. For a length a feature, that sum is one matrix product, so no n × n × d array is made.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from fitline.errors import BadInput, quoted, suggest
from fitline.inference.compiled import Floats, Ints
from fitline.inference.forms.kernels import Factor, Kernel, Product, Shape, squares_within
from fitline.learning.preprocessing.seasons import strongest_cycle
from fitline.learning.preprocessing.terms import Term
from fitline.learning.regressors.kernels.kernel_parser import Piece

_SHAPES: dict[str, Shape] = {
    "linear": "dot",
    "rbf": "rbf",
    "matern": "matern",
    "rational_quadratic": "rational_quadratic",
    "periodic": "periodic",
}
_OTHER_NUMBER = {
    "constant": "constant_value",
    "white": "noise_level",
    "linear": "sigma_0",
    "rational_quadratic": "alpha",
    "periodic": "length_scale",
}


@dataclass(frozen=True)
class Setting:
    """A piece's numbers. `lengths` (a period, for `periodic`) are in encoded units."""

    piece: Piece
    columns: Ints
    lengths: Floats
    free_lengths: int
    """One where the columns share a length."""
    other: float

    @property
    def size(self) -> int:
        return self.free_lengths + (self.piece.name in _OTHER_NUMBER)

    def moved(self, logs: Floats) -> "Setting":
        lengths = self.lengths * np.exp(logs[: self.free_lengths] if self.free_lengths else 0)
        return replace(
            self, lengths=lengths, other=self.other * np.exp(logs[self.free_lengths :].sum())
        )

    def factor(self, width: int) -> Factor:
        scales = np.zeros(width)
        scales[self.columns] = 1 / self.lengths
        name = self.piece.name
        a = {"matern": self.piece.arguments.get("nu", 1.5), "linear": self.other**2}.get(
            name, self.other
        )
        return Factor(_SHAPES[name], scales, float(a))

    def gradient(
        self, factor: Factor, x: Floats, squares: Floats, values: Floats, pull: Floats
    ) -> Floats:
        """By the logs of this piece's numbers. `pull` is by this piece's own matrix."""
        if factor.shape == "dot":
            return np.array([2 * factor.a * pull.sum()])
        slopes, by_other = _derivatives(factor, squares, values)
        slopes *= pull
        z = x[..., self.columns] / self.lengths
        by_length = -4 * (z * (z * slopes.sum(axis=-1)[..., None] - slopes @ z))
        by_length = by_length.reshape(-1, len(self.columns)).sum(axis=0)
        by_length = by_length.sum(keepdims=True) if self.free_lengths == 1 else by_length
        return by_length if by_other is None else np.append(by_length, np.vdot(pull, by_other))


@dataclass(frozen=True)
class Hyperparameters:
    products: list[list[Piece]]
    settings: dict[Piece, Setting]
    width: int

    @classmethod
    def starting(
        cls, products: list[list[Piece]], terms: list[Term], x: Floats, y: Floats
    ) -> "Hyperparameters":
        """The written values, and values to suit the data where none is written."""
        pieces = dict.fromkeys(piece for product in products for piece in product)
        return cls(products, {piece: _start(piece, terms, x, y) for piece in pieces}, len(terms))

    def moved(self, logs: Floats) -> "Hyperparameters":
        ends = np.cumsum([setting.size for setting in self.settings.values()])
        moves = zip(self.settings.values(), np.split(logs, ends[:-1]), strict=True)
        return replace(self, settings={old.piece: old.moved(move) for old, move in moves})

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

    def matrices(self, x: Floats) -> "Matrices":
        """For rows shaped (..., n, width)."""
        shaped = {}
        for piece in _shaped(list(self.settings)):
            factor = self._factor(piece)
            if factor.shape == "dot":
                shaped[piece] = np.zeros(0), factor.within(x)
            else:
                squares = squares_within(x * factor.scales)
                shaped[piece] = squares, factor.of_squares(squares)
        return Matrices(self, x, shaped)

    def text(self, terms: list[Term]) -> str:
        """The kernel as it could be written in a request, in the user's units."""
        spelt = {piece: _spelt(setting, terms) for piece, setting in self.settings.items()}
        return " + ".join(" * ".join(spelt[piece] for piece in each) for each in self.products)

    def _variance(self, product: list[Piece]) -> float:
        return float(np.prod([self.settings[p].other for p in product if p.name not in _SHAPES]))

    def _factor(self, piece: Piece) -> Factor:
        return self.settings[piece].factor(self.width)


@dataclass(frozen=True)
class Matrices:
    """Each shaped piece's squared distances and values, on one set of rows."""

    of: Hyperparameters
    x: Floats
    shaped: dict[Piece, tuple[Floats, Floats]]

    def signal(self) -> Floats:
        total = np.zeros((*self.x.shape[:-1], self.x.shape[-2]))
        for product in self.of.products:
            if not _is_noise(product):
                total += self._times(self.of._variance(product), _shaped(product))
        return total

    def gradient(self, pull: Floats, noise_pull: float) -> Floats:
        gradients = {piece: np.zeros(each.size) for piece, each in self.of.settings.items()}
        for product in self.of.products:
            variance, shaped = self.of._variance(product), _shaped(product)
            by_variance = noise_pull if _is_noise(product) else pull.sum() if not shaped else 0.0
            for piece in shaped:
                own_pull = self._times(pull, [other for other in shaped if other is not piece])
                squares, values = self.shaped[piece]
                setting, factor = self.of.settings[piece], self.of._factor(piece)
                gradients[piece] += variance * setting.gradient(
                    factor, self.x, squares, values, own_pull
                )
                by_variance = float(np.vdot(own_pull, values))
            for piece in set(product) - set(shaped):
                gradients[piece] += variance * by_variance
        return np.concatenate(list(gradients.values()))

    def _times(self, start: Floats | float, pieces: list[Piece]) -> Floats:
        return reduce(np.multiply, (self.shaped[piece][1] for piece in pieces), np.asarray(start))


def spreads_of(x: Floats) -> Floats:
    """Each column's natural unit of length, which its rare values do not stand far out of."""
    spreads = np.maximum(x.std(axis=0), np.ptp(x, axis=0) / 6)
    return np.where(spreads > 0, spreads, 1)


def _is_noise(product: list[Piece]) -> bool:
    return any(piece.name == "white" for piece in product)


def _shaped(pieces: list[Piece]) -> list[Piece]:
    return [piece for piece in pieces if piece.name in _SHAPES]


def _derivatives(factor: Factor, squares: Floats, values: Floats) -> tuple[Floats, Floats | None]:
    """A kernel's derivative by the squared distance, and by the log of its other number."""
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


def _start(piece: Piece, terms: list[Term], x: Floats, y: Floats) -> Setting:
    name, given = piece.name, piece.arguments
    usual = {"constant": np.mean(y * y) or 1.0, "white": 0.1 * y.var() or 1e-6}.get(name, 1.0)
    other = float(given.get(_OTHER_NUMBER.get(name, ""), usual))
    columns = np.zeros(0, dtype=np.int64) if name not in _SHAPES else _columns(piece, terms)
    if name not in _SHAPES or name == "linear":
        return Setting(piece, columns, np.ones(len(columns)), 0, other)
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
    return Setting(
        piece, columns, lengths, 1 if isinstance(written, float) else len(columns), other
    )


def _columns(piece: Piece, terms: list[Term]) -> Ints:
    if (wanted := piece.arguments.get("column")) is None:
        return np.arange(1 if piece.name == "periodic" else len(terms))
    for index, term in enumerate(terms):
        if term.name == wanted or term.name.endswith((f"({wanted})", f"/{wanted}")):
            return np.array([index])
    hint = suggest(wanted, (term.name for term in terms))
    raise BadInput("bad_parameter", f"kernel: the fit has no column {quoted(wanted)}. {hint}")


def _spelt(setting: Setting, terms: list[Term]) -> str:
    name, arguments = setting.piece.name, {}
    digits = ".9g" if name == "periodic" else ".6g"
    if setting.free_lengths:
        own = [terms[column] for column in setting.columns]
        lengths = [
            f"{n * term.scale:{digits}}" for n, term in zip(setting.lengths, own, strict=True)
        ]
        by_name = ", ".join(f"{t.name!r}: {n}" for t, n in zip(own, lengths, strict=True))
        key = "periodicity" if name == "periodic" else "length_scale"
        arguments[key] = lengths[0] if setting.free_lengths == 1 else f"{{{by_name}}}"
    if name in _OTHER_NUMBER:
        arguments[_OTHER_NUMBER[name]] = f"{setting.other:.6g}"
    arguments |= {k: repr(v) for k, v in setting.piece.arguments.items() if k in ("nu", "column")}
    if name in ("constant", "white"):
        return f"{name}({setting.other:.6g})"
    return f"{name}({', '.join(f'{key}={value}' for key, value in arguments.items())})"
