import numpy as np
import polars as pl
import pytest
from tests.learning.jobs import listings, run

from fitline.inference.predictor import Predictor
from fitline.inference.reference_rows import ReferenceRows, Rows
from fitline.inference.schema import UNSEEN, Feature, Schema
from fitline.monitoring.drift import DriftCounter

SCHEMA = Schema(
    (
        Feature("size", "number", low=-5, high=5),
        Feature("colour", "category", levels=("red", "green", "blue")),
        Feature("garden", "boolean"),
    )
)


def draw(seed, rows):
    random = np.random.default_rng(seed)
    columns = random.normal(size=rows), random.integers(3, size=rows), random.random(rows) < 0.95
    return np.column_stack(columns)


def drift(*batches):
    training = Rows(draw(0, 2000), *np.zeros((3, 2000)))
    counter = DriftCounter(Predictor(SCHEMA, ()), ReferenceRows(training, training, training))
    for batch in batches:
        counter.add(batch)
    return {each.column: each for each in counter.report()}


@pytest.mark.parametrize("rows", [1, 10, 50, 5000])
def test_rows_like_the_training_rows_have_not_drifted(rows):
    levels = {each.level for seed in range(1, 9) for each in drift(draw(seed, rows)).values()}
    assert levels == {"none"}


def test_the_index_is_the_textbook_one_over_all_batches():
    old, new = draw(0, 2000)[:, 0], draw(1, 3000)
    new[:, 0] += 0.7
    edges = [-np.inf, *np.quantile(old, np.arange(1, 10) / 10), np.inf]
    before, after = (np.histogram(each, edges)[0] / len(each) for each in (old, new[:, 0]))
    found = drift(new[:1000], new[1000:])
    assert found["size"].psi == pytest.approx((after - before) @ np.log(after / before), rel=0.01)
    assert (next(iter(found)), found["size"].level) == ("size", "large")
    assert found["colour"].level == "none"


def test_missing_values_new_levels_and_a_changed_flag_count():
    new = draw(1, 1000)
    new[:300, 0], new[:200, 1], new[:400, 2] = np.nan, UNSEEN, 0
    found = drift(new)
    assert {each.level for each in found.values()} == {"large"}
    assert (found["size"].missing, found["colour"].outside) == (0.3, 0.2)


def test_text_has_moved_when_its_words_have():
    model = run(listings(1000), regressor="ridge", features=["area", "text"])
    rows = listings(500, seed=1)

    def level(text):
        counter = DriftCounter(model.predictor, model.reference)
        counter.add(model.predictor.schema.matrix(rows.with_columns(text))[0])
        return {each.column: each.level for each in counter.report()}

    assert level(pl.col("text")) == {"area": "none", "text": "none"}
    assert level(pl.col("text").str.replace("damp", "warm"))["text"] == "large"
    assert level(pl.col("text").str.reverse()) == {"area": "none", "text": "large"}
