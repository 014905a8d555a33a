"""What /predict makes of awkward rows and bad requests."""

import json
from datetime import date, timedelta

import pytest
from pytest import approx


@pytest.fixture
def fit(server):
    def train(header, rows, regressor="linear", **request):
        text = "\n".join([header, *rows, ""])
        return server.train(server.upload(text), "y", regressor=regressor, **request)["id"]

    return train


def values(server, model, *rows):
    return server.predict(model, rows)["predictions"]


def refusal(server, status=422, path="/predict", **request):
    response = server.http.post(path, **request)
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()["detail"]


def test_columns_are_matched_by_name(server, plane):
    rows = {"a": 3, "b": 7}, {"b": 7, "a": 3}, {" a ": "3", "b": 7.0, "other": [1]}
    assert values(server, plane, *rows) == approx([77] * 3)


def test_a_missing_value_is_imputed_as_in_training_whatever_is_sent_with_it(server, plane):
    rows = {"a": None, "b": 7}, {"a": None, "b": 2}, {"a": 1000, "b": 1}
    alone = [values(server, plane, row)[0] for row in rows]
    assert values(server, plane, *rows) == alone == approx([84, 34, 2011])


def test_a_number_far_outside_the_training_range_is_warned_of(server, plane):
    (warning,) = server.predict(plane, [{"a": 3, "b": 1}, {"a": 1000, "b": 1}])["warnings"]
    assert (warning["code"], warning["column"]) == ("outside_training_range", "a")
    assert "row 1" in warning["detail"]


def test_an_unseen_category_gets_the_mean_and_a_warning(server, fit):
    model = fit("colour,y", ["red,10", "green,20", "blue,60"] * 4)
    reply = server.predict(model, [{"colour": "red"}, {"colour": "violet"}, {"colour": " Red"}])
    assert reply["predictions"] == approx([10, 30, 10])
    assert "'violet' in 'colour'" in reply["warnings"][0]["detail"]

    headers = {"Accept": "application/json;q=0.5, text/csv"}
    table = server.http.post(
        f"/predict?model={model}", content="colour\nviolét\nred\n", headers=headers
    )
    assert table.text.startswith("prediction\n")
    assert table.headers["Fitline-Model"] == model
    assert "violét" in json.loads(table.headers["Fitline-Warnings"])[0]["detail"]


def test_codes_keep_their_leading_zeros(server, fit):
    model = fit("zip,y", ["00710,50", "00820,10", "04030,30"] * 4)
    assert values(server, model, {"zip": "00820"}) == approx([10])


def test_categories_named_like_missing_values(server, fit):
    model = fit("region,y", ["NA,10", "None,20", "EU,60", ",40"] * 3)
    rows = [{"region": level} for level in ("NA", "None", "EU", None)]
    assert values(server, model, *rows) == approx([10, 20, 60, 40])


def test_booleans_as_words_or_typed(server, fit):
    model = fit("garden,y", ["yes,30", "no,10"] * 6)
    rows = [{"garden": cell} for cell in ("yes", True, "no", False)]
    assert values(server, model, *rows) == approx([30, 30, 10, 10])


def test_numbers_spelt_as_in_the_training_file(server, fit):
    model = fit("x;y", [f"{x},5;{2 * x + 1}" for x in range(12)])
    assert values(server, model, {"x": "3,5"}, {"x": 3.5}) == approx([7, 7])


def test_large_offsets_survive_a_tree(server, fit):
    rows = [f"{1700000000 + t},{10 if t <= 6 else 50}" for t in range(1, 13)]
    model = fit("t,y", rows, "decision_tree", params={"max_depth": 2})
    assert values(server, model, {"t": 1700000002}, {"t": 1700000011}) == approx([10, 50])


def test_dates_keep_the_order_of_training(server, fit):
    dates = {day: date(2024, 1, 15) + timedelta(day) for day in range(0, 120, 10)}
    model = fit("when,y", [f"{when:%d/%m/%Y},{day}" for day, when in dates.items()])
    assert values(server, model, {"when": "03/04/2024"}, {"when": "2024-04-03"}) == approx([79, 79])
    detail = refusal(server, json={"model": model, "rows": [{"when": "04/25/2024"}]})
    assert "'when'" in detail and "%d/%m/%Y" in detail
    later = server.predict(model, [{"when": "9999-12-31"}])["warnings"]
    assert [each["code"] for each in later] == ["after_training_dates"]


def test_contributions_add_up_to_the_prediction(server, plane):
    (explanation,) = server.predict(plane, [{"b": 7, "a": 3}], explain=True)["explanations"]
    assert explanation["contributions"]["a"] == approx(2 * (3 - 6.5))
    assert explanation["base"] + sum(explanation["contributions"].values()) == approx(77)


def test_no_rows_give_no_predictions(server, plane):
    assert server.predict(plane, [], interval=0.5)["lower"] == []


def test_json_under_curls_default_content_type(server, plane):
    body = json.dumps({"model": plane, "rows": [{"a": 3, "b": 7}]})
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.http.post("/predict", content=body, headers=headers).is_success


ROW = {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"rows": [ROW, {"a": 1}]}, "Row 1 has no column 'b'"),
        ({"rows": [{"a": "many", "b": 1}]}, "'many'"),
        ({"rows": [{"a": True, "b": 1}]}, "'a'"),
        ({"rows": [{"a": 1e308, "b": 1e308}]}, "not a finite number"),
        ({"rows": [[1, 2]]}, "not an object"),
        ({"rows": ROW}, "'rows' must be a list"),
        ({"rows": [ROW], "data": []}, "either"),
        ({"data": [[1, 2]]}, "'columns'"),
        ({"columns": ["a", "b"], "data": [[1]]}, "Row 0 has 1 values"),
        ({"rows": [ROW], "interval": 90}, "'interval'"),
        ({"rows": [ROW], "intervall": 0.9}, "'intervall'"),
    ],
)
def test_bad_rows_and_fields_are_named(server, plane, body, named):
    assert named in refusal(server, json={"model": plane} | body)


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("/predict", "", 422, "JSON"),
        ("/predict", b'{"model": "\xff"}', 422, "JSON"),
        ("/predict", '{"model": "x", "rows": [{"a": NaN}]}', 422, "null"),
        ("/predict", "a,b\n1,2\n", 422, "?model="),
        ("/predict", '{"rows": ' + "[" * 100_000, 413, "nested"),
        ("/predict", '{"model": "serving-plan", "rows": []}', 404, "'serving-plane'"),
        ("/predict?interval=0.9", "{}", 422, "in the body"),
        ("/predict?model=serving-plane", "a,c\n1,2\n", 422, "'b'"),
        ("/predict?model=serving-plane&level=1", "a,b\n1,2\n", 422, "'level'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_bodies(server, plane, path, body, status, named):
    assert named in refusal(server, status, path, content=body)


def test_a_fault_in_a_later_block_has_its_own_row_number(server, fit):
    model = fit("x,y", [f"{x},{x % 5}" for x in range(1, 13)], transforms={"x": "log"})
    body = {"model": model, "columns": ["x"], "data": [[1.5]] * 20_000 + [[0]]}
    assert "'x' is 0 in row 20000" in refusal(server, json=body)
