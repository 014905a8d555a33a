"""The encoder and the target's transform as ONNX operators."""

import numpy as np
from onnx import TensorProto

from fitline.inference.compiled import Floats
from fitline.inference.encoder import (
    CENTRE,
    FILL,
    OP,
    OPERATOR,
    RIGHT,
    SCALE,
    SETTING,
    SOURCE,
    STEP,
    A,
    B,
    Encoder,
    Op,
    Operator,
)
from fitline.inference.onnx.graph import Tensor, side_by_side
from fitline.inference.transforms import TargetTransform, Transform


def encode(encoder: Encoder, raw: Tensor) -> Tensor:
    """Steps with the same op are made together, and then put back in their order."""
    values = _raw_values(encoder, raw)
    groups: dict[tuple[float, ...], list[int]] = {}
    for index, step in enumerate(encoder.steps):
        settings = (step[A], step[B]) if step[OP] == Op.TRANSFORM else ()
        groups.setdefault((step[OP], *settings), []).append(index)
    blocks = [
        _apply(encoder.steps[indices], encoder.tables, values.columns(indices))
        for indices in groups.values()
    ]
    encoded = side_by_side(blocks).columns(np.argsort(np.concatenate(list(groups.values()))))
    return (encoded - encoder.steps[:, CENTRE]) / encoder.steps[:, SCALE]


def inverse(target: TargetTransform, fitted: Tensor) -> Tensor:
    value = fitted * target.scale + target.centre
    match Transform(target.code):
        case Transform.NONE:
            return value
        case Transform.LOG:
            return value.op("Exp")
        case Transform.LOG1P:
            return value.expm1()
        case Transform.SQRT:
            return value.at_least(0) * value
        case Transform.RECIPROCAL:
            return value.op("Reciprocal")
        case Transform.BOX_COX:
            return _log_from_box_cox(value, target.power).op("Exp")
        case Transform.YEO_JOHNSON:
            below = _log_from_box_cox(value * -1, 2 - target.power).expm1() * -1
            return (value < 0).choose(below, _log_from_box_cox(value, target.power).expm1())


def _raw_values(encoder: Encoder, raw: Tensor) -> Tensor:
    """What each step starts from."""
    left = raw.columns(encoder.steps[:, SOURCE])
    if encoder.pairs is None:
        return left
    pairs = np.zeros((len(encoder.steps), encoder.pairs.shape[1]))
    pairs[:, OPERATOR] = -1
    pairs[encoder.pairs[:, STEP].astype(np.int64)] = encoder.pairs
    right, settings, values = raw.columns(pairs[:, RIGHT]), pairs[:, SETTING], left
    for operator, combined in (
        (Operator.SUM, left + right * settings),
        (Operator.PRODUCT, left * right),
        (Operator.RATIO, left / (right < settings).choose(settings, right)),
    ):
        values = raw.graph.tensor(pairs[:, OPERATOR] == operator).choose(combined, values)
    return values


def _apply(steps: Floats, tables: Floats, x: Tensor) -> Tensor:
    is_missing = x.op("IsNaN")
    x = is_missing.choose(steps[:, FILL], x)
    a, b = steps[:, A], steps[:, B]
    match Op(int(steps[0, OP])):
        case Op.COPY:
            return x
        case Op.TRANSFORM:
            return _transform(Transform(int(a[0])), b[0], x)
        case Op.LOOKUP:
            slots = is_missing.choose(0, (x < b).choose(x + 2, 1)) + a
            return x.graph.op("Gather", tables, slots.op("Cast", to=TensorProto.INT64))
        case Op.IS_MISSING:
            return is_missing.choose(1, 0)
        case Op.CLIP:
            return x.at_least(a).at_most(b)
        case Op.SOFTEN:
            return _asinh((x - a) / b)
        case Op.LOG:
            return (x.at_least(a) + b).op("Log")
        case Op.CYCLE:
            rest = (x + b).op("Mod", a, fmod=1)
            return (rest < 0).choose(rest + a, rest)
        case Op.WAVE:
            return (x * (2 * np.pi) / a + b).op("Sin")
        case Op.TOTAL:
            raise NotImplementedError("Only text has totals, and it is refused before this.")


def _transform(code: Transform, power: float, x: Tensor) -> Tensor:
    match code:
        case Transform.NONE:
            return x
        case Transform.LOG:
            return x.op("Log")
        case Transform.LOG1P:
            return x.log1p()
        case Transform.SQRT:
            return x.op("Sqrt")
        case Transform.RECIPROCAL:
            return x.op("Reciprocal")
        case Transform.BOX_COX:
            return (x > 0).choose(_box_cox_of_log(x.op("Log"), power), np.nan)
        case Transform.YEO_JOHNSON:
            log = x.op("Abs").log1p()
            return (x < 0).choose(_box_cox_of_log(log, 2 - power) * -1, _box_cox_of_log(log, power))


def _box_cox_of_log(log: Tensor, power: float) -> Tensor:
    return log if power == 0 else (log * power).expm1() / power


def _log_from_box_cox(value: Tensor, power: float) -> Tensor:
    return value if power == 0 else (value * power).at_least(-1).log1p() / power


def _asinh(x: Tensor) -> Tensor:
    """ONNX Runtime's own is for single precision only."""
    return (x.op("Abs") + (x * x + 1).op("Sqrt")).op("Log") * x.op("Sign")
