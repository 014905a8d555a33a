"""A baseline is compared with a new model on rows that neither was trained on."""

import numpy as np
import polars as pl
import pytest
from benchmarks.harness import noisy_table

from fitline.learning.data.baseline import example_hashes
from fitline.settings import Settings
from fitline.store import baselines, models
from fitline.store.store import Store

TEST = {"fraction": 0.25}
MEMORISER = {"regressor": "knn", "params": {"n_neighbors": 1}}


def errors(server, model, rows):
    return np.array(server.predict(model["id"], rows.to_dicts())["predictions"]) - rows["y"]


def test_a_model_that_memorised_the_old_rows_does_not_win_on_them(server):
    table = noisy_table(600, 3)
    old = server.upload(table[:400])
    live = server.train(old, "y", **MEMORISER)
    assert server.http.delete(f"/datasets/{old}").is_success
    # Saved again by another program, in another order and with fewer digits.
    grown = table.reverse().select("y", "x2", "x1", "x0").to_pandas().to_csv(float_format="%.15g")
    new = server.train(
        server.upload(grown), "y", regressor="polynomial", features=["x0", "x1", "x2"],
        test=TEST, baseline=live["id"],
    )  # fmt: skip
    held_out = np.random.RandomState(0).permutation(600)[:150]
    unseen = table.reverse()[held_out[held_out < 200]]
    for scores, model in ((new["metrics"]["test"], new), (new["metrics"]["baseline"], live)):
        expected = len(unseen), np.abs(errors(server, model, unseen)).mean()
        assert (scores["rows"], scores["mae"]) == pytest.approx(expected)
    assert "test_rows_seen" in [warning["code"] for warning in new["warnings"]]


def test_too_few_rows_that_neither_saw_are_refused_at_once(server, refused):
    table = noisy_table(300, 3)
    first, rest = server.upload(table[:200]), server.upload(table[200:])
    live = server.train(first, "y", **MEMORISER)["id"]
    for dataset, test in ((first, TEST), (rest, {"dataset": first}), (rest, {"dataset": rest})):
        job = {"dataset": dataset, "target": "y", "test": test, "baseline": live}
        reply = server.http.post("/jobs", json=job)
        assert refused(reply, 422, "neither saw", "test.dataset") == "too_few_unseen_rows"


def test_new_rows_that_match_old_ones_by_chance_are_kept(server):
    def survey(seed):
        a, b, noise = np.random.default_rng(seed).integers(4, size=(3, 300))
        return server.upload(pl.DataFrame({"a": a, "b": b, "y": a + b + noise}))

    live = server.train(survey(0), "y", regressor="linear")["id"]
    new = server.train(survey(1), "y", regressor="ridge", test=TEST, baseline=live)
    assert new["metrics"]["baseline"]["rows"] == 75


@pytest.mark.parametrize("rows", [300, 8000])
def test_the_training_rows_of_a_model_stored_without_hashes_are_found_again(server, rows):
    table = noisy_table(rows, 3)
    trained = server.train(server.upload(table), "y", regressor="ridge", test=TEST, seed=3)
    store = Store(Settings(home=server.home, database_url=server.env.get("FITLINE_DATABASE_URL")))
    model = models.resolve(store, trained["id"])
    found = baselines._recovered_hashes(
        store, model, baselines.load_reference_rows(store, model).sample
    )
    store.close()
    kept = table[np.random.RandomState(3).permutation(rows)[rows // 4 :]]
    assert set(found) == set(example_hashes(kept.drop("y").to_numpy(), kept["y"].to_numpy()))
