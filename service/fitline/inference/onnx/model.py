"""A whole predictor as an ONNX model: one input a column, and one output."""

import operator
from functools import reduce
from importlib.metadata import version

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper
from onnx.checker import MAXIMUM_PROTOBUF

from fitline.errors import BadInput, listed
from fitline.inference.component import Component
from fitline.inference.onnx.encoding import encode, inverse
from fitline.inference.onnx.forms import fitted
from fitline.inference.onnx.graph import ML, Graph, Tensor, side_by_side
from fitline.inference.predictor import UNBOUNDED, Predictor
from fitline.inference.schema import UNSEEN, Feature
from fitline.tables.columns import category_key
from fitline.tables.types.convert import missing_codes

# The oldest operator sets whose trees hold doubles.
_OPERATOR_SETS = {"": 21, ML: 5}
_IR_VERSION = 10
_LEVEL = "One of the training data's levels, or an empty string for a missing value."
_MEANINGS = {
    "number": "A number, or NaN for a missing value.",
    "boolean": "1 for true, 0 for false, or NaN for a missing value.",
    "datetime": "Days since 1970-01-01 on the training data's clock, or NaN for a missing value.",
    "time": "Seconds since midnight, or NaN for a missing value.",
    "duration": "Seconds, or NaN for a missing value.",
    "category": _LEVEL,
    "text": _LEVEL,
}


def to_onnx(predictor: Predictor) -> bytes:
    graph, features = Graph(), predictor.schema.features
    if texts := [feature.name for feature in features if feature.text_width]:
        raise BadInput(
            "cannot_export",
            f"The model reads the words of {listed(texts)}, which ONNX cannot do. Use "
            "format=joblib, or train a named regressor with no text column in features.",
        )
    raw = side_by_side([_raw(feature, Tensor(graph, feature.name)) for feature in features])
    total = reduce(operator.add, (_component(component, raw) for component in predictor.components))
    if predictor.target_bounds != UNBOUNDED:
        low, high = predictor.target_bounds
        total = total.at_least(low).at_most(high)
    output = "prediction"
    while any(feature.name == output for feature in features):
        output += "_"
    graph.nodes.append(helper.make_node("Identity", [total.name], [output]))
    if graph.size() > 0.99 * MAXIMUM_PROTOBUF:
        detail = "This model is past the 2 GB that an ONNX file can hold. Use format=joblib."
        raise BadInput("cannot_export", detail)
    inputs = [_column(each.name, each.has_levels, _MEANINGS[each.type]) for each in features]
    outputs = [_column(output, False, "In the target's units.")]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "fitline", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*each) for each in _OPERATOR_SETS.items()],
        ir_version=_IR_VERSION,
        producer_name="fitline",
        producer_version=version("fitline"),
    )
    return bytes(model.SerializeToString())


def _column(name: str, is_text: bool, meaning: str) -> ValueInfoProto:
    kind = TensorProto.STRING if is_text else TensorProto.DOUBLE
    return helper.make_tensor_value_info(name, kind, ["rows", 1], meaning)


def _raw(feature: Feature, cells: Tensor) -> Tensor:
    if not feature.has_levels:
        for code in missing_codes(feature.column):
            cells = cells.op("Equal", code).choose(np.nan, cells)
        return cells
    # ONNX cannot fold case, so each level is listed in its usual spellings.
    codes = dict.fromkeys(("", *feature.missing), np.nan) | {
        spelling: feature.code(spelling)
        for level in feature.levels
        for spelling in (level, category_key(level), level.upper(), level.title())
    }
    return cells.op(
        "LabelEncoder",
        domain=ML,
        keys_strings=list(codes),
        values_tensor=numpy_helper.from_array(np.array(list(codes.values()))),
        default_tensor=numpy_helper.from_array(np.array([UNSEEN])),
    )


def _component(component: Component, raw: Tensor) -> Tensor:
    encoded = encode(component.encoder, raw)
    # A row that the encoder cannot take comes out as NaN, even from trees, which would hide it.
    zero_or_nan = (encoded * 0).op("ReduceSum", [1])
    values = inverse(component.target, fitted(component.form, encoded))
    if component.exposure is not None:
        exposure = raw.columns(np.array([component.exposure]))
        values = values * (exposure > 0).choose(exposure, np.nan)
    return values * component.weight + zero_or_nan
