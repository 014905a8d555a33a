"""Patients with many rows, and whole numbers that are labels."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from tests.learning.jobs import plan, run, table_of, warnings_of

from fitline.tables.types.conform import conform


def patients(count, seed, name="patient_id", label="P{}".format):
    random = np.random.default_rng(seed)
    who, dose = np.repeat(np.arange(count), 8), random.uniform(0, 5, 8 * count)
    age, height = random.integers(20, 80, count)[who], random.normal(170, 9, count)[who]
    y = 90 + 0.5 * age + random.normal(0, 10, count)[who] - dose + random.normal(size=8 * count)
    ids = [label(1000 * seed + each) for each in who]
    return {name: ids, "age": age, "height": height, "dose": dose, "y": y}


def answer(model, columns):
    schema = model.predictor.schema
    matrix, _ = schema.matrix(conform(table_of(columns).frame, schema.columns))
    return model.predictor.answer(matrix, 0.9)


@pytest.mark.parametrize(
    ("name", "label", "request_"),
    [
        ("patient_id", "P{}".format, {"time_budget_s": 2}),
        ("Subject", int, {"time_budget_s": 2}),
        ("wer", "P{}".format, {"regressor": "ridge"}),
        ("patient_id", int, {"regressor": "extra_trees"}),
        ("patient_id", "P{}".format, {"regressor": "extra_trees", "exclude": ["patient_id"]}),
    ],
)
def test_intervals_hold_for_new_patients_and_stay_narrow_for_known_ones(name, label, request_):
    known, new = patients(60, 1, name, label), patients(400, 2, name, label)
    model = run(known, **request_)
    got, scores = answer(model, new), model.summary.metrics.new_groups
    assert 0.83 < np.mean((got.lower <= new["y"]) & (new["y"] <= got.upper)) < 0.98
    assert scores.rmse == pytest.approx(np.std(got.predictions - new["y"]), rel=0.25)
    assert (scores.column, scores.groups, scores.rows) == (name, 60, 480)
    assert name in warnings_of(model)["worse_on_new_groups"]
    again = answer(model, known)
    assert np.mean(again.upper - again.lower) < 7


@pytest.mark.parametrize("request_", [{"time_budget_s": 2}, {"regressor": "extra_trees"}])
def test_patients_without_an_id_are_known_by_their_measurements(request_):
    known, new = patients(60, 1), patients(400, 2)
    del known["patient_id"]
    got = answer(run(known, **request_), new)
    assert np.mean((got.lower <= new["y"]) & (new["y"] <= got.upper)) > 0.83


def test_auto_keeps_what_a_new_patients_age_says():
    known, new = patients(80, 1), patients(400, 2)
    got = answer(run(known, time_budget_s=2), new).predictions
    oracle = Ridge().fit(known["age"][:, None], known["y"]).coef_[0]
    assert np.polyfit(new["age"], got, 1)[0] == pytest.approx(oracle, abs=0.15)


@pytest.mark.parametrize(("levels", "effect"), [(4, 10), (12, 10), (40, 0)])
def test_a_closed_list_or_a_category_without_effect_is_no_entity(levels, effect):
    random = np.random.default_rng(0)
    kind, x = random.integers(levels, size=500), random.normal(size=500)
    y = x + effect * random.normal(size=levels)[kind] + random.normal(size=500)
    model = run({"kind": kind.astype(str), "x": x, "y": y}, regressor="ridge")
    assert model.summary.metrics.new_groups is None


def types(columns, **request):
    return {each.name: each.type for each in plan(columns, **request).data.schema.features}


def coded(name, values, effect, seed=0):
    random = np.random.default_rng(seed)
    level, x = random.integers(len(values), size=600), random.uniform(0, 10, 600)
    effects = random.normal(0, 30, len(values)) if effect is None else effect(values)
    return {name: values[level], "x": x, "y": effects[level] + 5 * x + random.normal(0, 2, 600)}


ZIPS = np.random.default_rng(0).choice(np.arange(10_000, 99_999), 40, replace=False)


@pytest.mark.parametrize(
    ("name", "values"), [("ZIP", ZIPS), ("region", ZIPS), ("Store", np.arange(1, 7))]
)
def test_auto_takes_codes_as_categories(name, values):
    columns = coded(name, values, None)
    model = run(columns, time_budget_s=2, test={"fraction": 0.2})
    assert model.summary.metrics.test.rmse < 2.6 and name in warnings_of(model)["used_as_category"]
    assert np.std(answer(model, columns).predictions - columns["y"]) < 2.3
    assert types(columns, regressor="ridge")[name] == "number"


@pytest.mark.parametrize(
    ("name", "effect"),
    [
        ("age", lambda v: 2.0 * v),
        ("age", lambda v: (v - 30.0) ** 2),
        ("age", lambda v: 0.0 * v),
        ("lines of code", lambda v: 20 * np.log(v)),
        ("day", lambda v: 40.0 * (v % 7 >= 5)),
        ("step", lambda v: 40 * np.sin(2.0 * v)),
        ("year", lambda v: np.random.default_rng(1).normal(0, 10, len(v)).cumsum()),
    ],
)
def test_whole_numbers_whose_order_matters_stay_numbers(name, effect):
    assert types(coded(name, np.arange(1, 61), effect))[name] == "number"


def test_an_attribute_of_an_entity_is_not_taken_for_a_code():
    columns = patients(60, 1, label=int)
    columns["y"] = columns["y"] - 0.5 * columns["age"]
    assert list(types(columns).values()) == ["category", "number", "number", "number"]


def test_a_code_that_was_uploaded_as_a_number_stays_one(server):
    table = table_of(coded("zip", ZIPS, None)).frame.write_csv()
    for options, expected in (({}, "category"), ({"type": "zip:number"}, "number")):
        model = server.train(server.upload(table, **options), "y", time_budget_s=1)
        assert model["features"][0]["type"] == expected
        assert server.predict(model["id"], [{"zip": int(ZIPS[0]), "x": 1}])["warnings"] == []
