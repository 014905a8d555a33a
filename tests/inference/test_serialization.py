"""What stored models and downloaded pipelines hold. Add to it, and change nothing in it."""

from dataclasses import MISSING, fields

import numpy as np

import fitline.inference.reference_rows
import fitline.inference.series.predictor  # noqa: F401  The two import every stored class.
from fitline.inference import encoder
from fitline.inference.hashing import row_hashes
from fitline.inference.serialization import FORMATS, pack, unpack
from fitline.inference.transforms import TargetTransform, Transform

# Each tag's keys. Those after the bar have defaults, as any that a file may lack must.
KEYS = {
    "Conformal": "bands centres | spread is_even is_never_negative exponent",
    "Dense": "weights biases activation |",
    "Encoder": "steps tables | text pairs",
    "Evidence": "sample worst held_out | fold_parts training_hashes",
    "Exact": "root sigma degrees_of_freedom |",
    "Factor": "shape scales | a b",
    "Feature": "name type | spelling levels low high missing notations zones first_year text_width",
    "Kernel": "products |",
    "KernelSum": "kernel points weights | intercept explained noise",
    "Linear": "weights intercept |",
    "LocalKernel": "kernel points targets noises count |",
    "Neighbours": "points targets row_weights count | by_distance p",
    "NewGroupErrors": "errors groups keys seen |",
    "Part": "encoder form target | weight exposure",
    "Polynomial": "products linear |",
    "Predictor": "schema parts | intervals forward_errors target_bounds new_group_errors",
    "Product": "variance factors |",
    "Products": "parents factors |",
    "Rows": "matrix target predicted numbers | weights",
    "Schema": "features |",
    "TargetScale": "| warp power centre scale",
    "TextEncoder": "edges vocabulary table min_norms limits |",
    "Trees": "nodes roots | base votes precision",
    "ForecastErrors": "quantiles exponents relative_size | is_whole",
    "History": "firsts offsets values known seasons |",
    "TimeGrid": "unit size phase | day avoids_weekends cycle slots",
    "SeriesLayout": "time keys known target grid seasons |",
    "Design": "grid horizon amounts calendar_months |",
    "PooledModels": "| linear trees",
    "Smoothing": "settings effects states |",
    "Forecaster": "layout keys history smoothing design pooled weights | floors_at_zero",
    "BacktestRecord": "errors origin forecasts |",
    "ForecastPredictor": "schema parts | intervals forward_errors target_bounds new_group_errors "
    "errors backtest is_asked_for",
}


def test_every_tag_and_key_stays():
    found = {}
    for kind, (tag, keys) in FORMATS.items():
        required = {keys[field.name] for field in fields(kind) if field.default is MISSING}
        found[tag] = [required, set(keys.values()) - required]
    assert len(found) == len(FORMATS)
    assert found == {tag: [set(each.split()) for each in KEYS[tag].split("|")] for tag in KEYS}


def test_a_field_is_stored_by_its_key_and_may_be_absent():
    packed = {"kind": "TargetScale", "fields": {"warp": 1, "power": 0, "centre": 2, "scale": 1}}
    assert pack(TargetTransform(code=1, centre=np.float64(2))) == packed
    del packed["fields"]["scale"]
    assert vars(unpack(packed, TargetTransform)) == vars(TargetTransform(code=1, centre=2))


def test_the_numbers_in_stored_arrays_keep_their_meanings():
    ops = "COPY TRANSFORM LOOKUP IS_MISSING CLIP SOFTEN CYCLE WAVE TOTAL LOG"
    transforms = "NONE LOG LOG1P SQRT RECIPROCAL BOX_COX YEO_JOHNSON"
    for numbers, names in (
        (encoder.Op.__members__, ops),
        (Transform.__members__, transforms),
        (vars(encoder), "SOURCE OP FILL A B CENTRE SCALE"),
        (encoder.Operator.__members__, "SUM PRODUCT RATIO"),
        (vars(encoder), "STEP RIGHT OPERATOR SETTING"),
    ):
        assert all(numbers[name] == number for number, name in enumerate(names.split()))


def test_a_rows_hash_stays():
    assert row_hashes(np.array([[1.5, np.nan, -0.0, 7.0]])).tolist() == [6377103783619526433]
