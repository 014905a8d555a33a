"""Which words `auto` reads."""

import numpy as np
import polars as pl
import pytest
from tests.learning.jobs import listings, plan, table_of

from fitline.learning.auto.text import with_useful_text
from fitline.learning.plan import plan_training
from fitline.learning.request import TrainingRequest


def chosen(columns, **request):
    """The features, those whose words are read, and the columns left out."""
    made = with_useful_text(plan(columns, time_budget_s=600, **request), cores=1)
    schema = made.data.schema
    assert made.data.matrix.shape[1] == len(schema.owners)
    left_out = [each.column for each in made.warnings if each.code == "column_left_out"]
    return schema.names, [schema.names[index] for index in schema.texts], left_out


@pytest.mark.parametrize("seed", range(3))
def test_only_text_that_helps_is_kept(seed):
    assert chosen(listings(seed=seed)) == (["area", "text"], ["text"], ["noise_text"])


@pytest.mark.parametrize(
    "request_", [{"objective": "gamma"}, {"cv": {"method": "time", "column": "area"}}]
)
def test_the_trial_follows_the_job(request_):
    assert chosen(listings(), **request_)[1] == ["text"]


def test_a_named_text_stays():
    assert chosen(listings(), features=["area", "noise_text"])[1:] == (["noise_text"], [])


def test_a_lone_text_stays():
    assert chosen(listings().drop("area", "text"))[0] == ["noise_text"]


def test_an_id_is_not_tried_though_it_follows_the_target():
    frame = listings().sort("y").drop("text", "noise_text")
    frame = frame.with_columns(ref_text=pl.Series([f"ORD-{row:05}" for row in range(400)]))
    assert chosen(frame) == (["area"], [], ["ref_text"])


def test_a_text_that_the_test_rows_lack_is_not_tried():
    request = TrainingRequest(target="y", test={"dataset": "other"})
    made = plan_training(request, table_of(listings()), table_of(listings(50).drop("text")))
    assert made.data.schema.names == ["area", "noise_text"]


def test_a_category_of_phrases_keeps_its_levels_and_is_read_where_that_helps():
    random = np.random.default_rng(0)
    size, is_fast = random.integers(8, 500, 400), random.random(400) < 0.5
    disks = [f"{gb}GB {'SSD' if fast else 'HDD'}" for gb, fast in zip(size, is_fast, strict=True)]
    y = np.log(size) + 2 * is_fast + random.normal(0, 0.1, 400)
    columns = {"disk": disks, "street": listings()["noise_text"].gather(size % 90), "y": y}
    assert chosen(columns) == (["disk", "street"], ["disk"], [])
