"""What is learnt about text, and that every regressor can use it."""

import io
from dataclasses import replace

import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from tests.learning.jobs import listings, plan, predict, run, warnings_of

from fitline.inference.predictor import Predictor
from fitline.inference.schema import Schema
from fitline.inference.serialization import pack, unpack
from fitline.inference.words import packed, tokenise
from fitline.learning.preprocessing import text
from fitline.learning.preprocessing.encoding import encode
from fitline.learning.preprocessing.options import SMOOTH, TREES
from fitline.learning.regressors import REGRESSORS
from fitline.pipeline import make_pipeline

FEATURES = ["area", "text"]
QUICK = {
    **{name: {"n_estimators": 15} for name in ("random_forest", "extra_trees", "adaboost")},
    "gaussian_process": {"max_iter": 10},
    "neural_network": {"max_iter": 60},
}


def data_of(frame, features=FEATURES):
    return plan(frame, regressor="mean", features=features).data


def r2(model, rows):
    return 1 - np.mean((predict(model, rows) - rows["y"].to_numpy()) ** 2) / rows["y"].var()


@pytest.mark.parametrize("name", [name for name in REGRESSORS if name not in ("auto", "mean")])
def test_every_regressor_learns_from_text_and_is_saved_with_it(name):
    frame, rows = listings(), listings(100, seed=1)
    frame = frame.with_columns(frame["text"].scatter([3, 4], None))
    params = QUICK.get(name, {})
    model = run(frame, regressor=name, params=params, features=FEATURES, cv={"folds": 2})
    assert r2(model, rows) > 0.7

    rows = rows.with_columns(rows["text"].scatter([0, 1, 2], [None, "?", "新しい " * 10**5]))
    joblib.dump(make_pipeline(model.predictor), file := io.BytesIO())
    pipeline = joblib.load(io.BytesIO(file.getvalue()))
    alone = [pipeline.predict(rows[at])[0] for at in range(5)]
    assert np.isfinite(alone).all()
    np.testing.assert_allclose(alone, predict(model, rows)[:5], rtol=1e-9)


def test_the_score_is_ridge_on_tf_idf(monkeypatch):
    def tokens(cell):
        return tokenise(packed([cell], 100), np.array([0, 100]))[1].tolist()

    monkeypatch.setattr(text, "_TOLERANCE", 1e-6)
    frame, rows = listings(), listings(50, seed=1)
    vectorizer = TfidfVectorizer(analyzer=tokens, binary=True, min_df=2, norm=None).fit(
        frame["text"]
    )
    x, new = (vectorizer.transform(each["text"]).toarray() for each in (frame, rows))
    least = np.median(np.linalg.norm(x, axis=1))
    x, new = (each / np.linalg.norm(each, axis=1, keepdims=True).clip(least) for each in (x, new))
    y = (frame["y"] - frame["y"].mean()) / frame["y"].std(ddof=0)
    ridge = Ridge(fit_intercept=False).fit(np.column_stack([x, np.ones(len(x))]), y)

    data = data_of(frame, ["text"])
    encoder = encode(data, data.training_rows, SMOOTH).encoder
    assert data.schema.sources[1].name == "score(text)"
    scores = encoder.sources(data.schema.matrix(rows)[0])[:, 1]
    np.testing.assert_allclose(
        scores, (new @ ridge.coef_[:-1]).clip(*encoder.text.limits[:, 1]), atol=1e-3
    )


def test_nothing_is_learnt_from_held_out_rows():
    frame, rows = listings(), np.arange(300)
    other = pl.concat([frame[:300], listings(100, seed=5)])
    one, two = (encode(data_of(each), rows, TREES) for each in (frame, other))
    np.testing.assert_array_equal(one.x, two.x)
    np.testing.assert_array_equal(one.encoder.text.table, two.encoder.text.table)


def test_a_rows_score_does_not_know_its_target():
    data = data_of(listings(), ["noise_text"])
    encoded = encode(data, data.training_rows, SMOOTH)
    score = [term.name for term in encoded.terms].index("score(noise_text)")
    assert abs(np.corrcoef(encoded.x[:, score], data.target)[0, 1]) < 0.2
    assert np.corrcoef(encoded.encoder.apply(data.matrix)[:, score], data.target)[0, 1] > 0.6


def test_trees_get_the_total_of_the_scores():
    data = data_of(listings(), ["text", "noise_text"])
    encoded = encode(data, data.training_rows, TREES)
    values = {
        t.name: x * t.scale + t.centre for t, x in zip(encoded.terms, encoded.x.T, strict=True)
    }
    parts = values["score(text)"] + values["score(noise_text)"]
    np.testing.assert_allclose(values["total_score"], parts, atol=1e-12)


def test_fits_on_the_same_rows_share_their_text_even_when_stored():
    data = data_of(listings())
    encoders = tuple(encode(data, data.training_rows, each).encoder for each in (TREES, SMOOTH))
    joblib.dump(pack(encoders), file := io.BytesIO())
    one, other = unpack(joblib.load(io.BytesIO(file.getvalue())), tuple)
    assert one.text is other.text is not None


def test_the_vocabulary_and_the_rows_learnt_from_are_bounded(monkeypatch):
    monkeypatch.setattr(text, "MAX_VOCABULARY", 50)
    monkeypatch.setattr(text, "_MAX_LEARNT_CELLS", 1500)
    model = run(listings(), regressor="ridge", features=FEATURES)
    assert len(model.predictor.components[0].encoder.text.table) == 50
    assert r2(model, listings(100, seed=1)) > 0.8


def test_a_script_without_spaces_is_learnt():
    random = np.random.default_rng(0)
    is_near = random.random(300) < 0.5
    starts, ends = random.choice(list("山川田中大小上下東西南北新古高安"), (2, 300, 6))
    middles = np.where(is_near, "駅近", "駅遠")
    texts = ["".join([*a, middle, *b]) for a, middle, b in zip(starts, middles, ends, strict=True)]
    model = run({"text": texts, "y": 10.0 * is_near}, regressor="ridge", features=["text"])
    assert model.summary.metrics.cv.r2 > 0.9


@pytest.mark.parametrize(
    "cells", [[None] * 12, ["same"] * 12, list("abcdefghijkl"), ["…", None] * 6]
)
def test_text_with_nothing_to_learn_does_no_harm(cells):
    columns = {"area": np.arange(12.0), "text": pl.Series(cells, dtype=pl.String)}
    model = run(columns | {"y": 2 * np.arange(12.0)}, regressor="linear", features=FEATURES)
    np.testing.assert_allclose(predict(model, {"area": [20.0], "text": ["new"]}), 40)


def test_an_odd_text_is_predicted_among_the_usual_ones():
    model = run(listings(), regressor="linear", features=FEATURES)
    texts = ["Sunny", "damp", "call 07700900123 " * 50]
    predicted = predict(model, {"area": [30.0] * 3, "text": texts})
    np.testing.assert_allclose(predicted, [100, 65, 80], atol=8)


def test_a_huge_cell_is_cut_short_with_a_warning():
    frame = listings()
    frame = frame.with_columns(frame["text"].scatter(7, "long " * 10**6))
    model = run(frame, regressor="ridge", features=FEATURES)
    assert "first 6,000 bytes of 'text'" in warnings_of(model)["text_cut_short"]


def test_a_text_of_an_earlier_release_is_still_a_category():
    columns = {"kind": ["a b", "c d"] * 10, "y": [1.0, 3.0] * 10}
    predictor = run(columns, regressor="linear").predictor
    schema = Schema((replace(predictor.schema.features[0], type="text"),))
    stored = pack(replace(predictor, schema=schema))
    del stored["fields"]["schema"]["fields"]["features"][0]["fields"]["text_width"]
    del stored["fields"]["parts"][0]["fields"]["encoder"]["fields"]["text"]
    old = unpack(stored, Predictor)
    matrix, (notice,) = old.schema.matrix(pl.DataFrame({"kind": ["c d", "a b", "d c"]}))
    np.testing.assert_allclose(old.predict(matrix), [3, 1, 2])
    assert notice.code == "unseen_category"
