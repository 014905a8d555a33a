"""The downloaded scikit-learn pipeline.

`pipelines/` holds files as each version wrote them, with rows and their predictions. Never change
one: users hold such files, and they must go on loading.
"""

import io
import json
import pickle
import pickletools
import subprocess
import sys
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.base import clone
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import Pipeline

from fitline import pipeline as module
from fitline.inference.component import Component
from fitline.inference.encoder import Encoder
from fitline.inference.forms import Linear
from fitline.inference.predictor import Predictor
from fitline.inference.schema import Feature, Schema
from fitline.inference.transforms import TargetTransform

KEPT = sorted(Path(__file__).with_name("pipelines").glob("*.joblib"))
HOUSES = pd.read_csv(Path(__file__).parents[1] / "examples" / "houses.csv").dropna()
X, Y = HOUSES[["area", "rooms", "age"]].astype(float), HOUSES["price"]

PREDICT_IN_A_NEW_PROCESS = """
import json, sys, joblib, pandas, polars
pipeline, rows = joblib.load(sys.argv[1]), json.loads(sys.argv[2])
print([pipeline.predict(each.DataFrame(rows)).tolist() for each in (pandas, polars)])
"""


def download(server, model):
    return server.http.get(f"/models/{model['id']}/download").raise_for_status().content


def modules_named(pickled):
    """Unlike a search of its bytes, this follows names that the pickle takes from its memo."""
    memo, recent, named = [], [], set()
    for opcode, argument, _ in pickletools.genops(pickled):
        assert opcode.name not in ("GLOBAL", "INST", "EXT1", "EXT2", "EXT4")
        if opcode.name == "MEMOIZE":
            memo.append(recent[-1])
        elif opcode.name != "FRAME":
            if opcode.name == "STACK_GLOBAL":
                named.add(recent[-2])
            recent.append(memo[argument] if opcode.name.endswith("GET") else argument)
    return {"numpy" if name.startswith("numpy.") else name for name in named}


@pytest.fixture(scope="module")
def pipeline(server):
    model = server.train(
        server.upload(X.assign(price=Y).to_csv(index=False)), "price", regressor="linear"
    )
    return joblib.load(io.BytesIO(download(server, model)))


@pytest.mark.parametrize("regressor", ["ridge", "random_forest", "gaussian_process", "knn"])
def test_a_file_names_nothing_that_could_be_moved(server, houses, regressor):
    file = download(server, server.train(houses, "price", regressor=regressor, params={}))
    assert modules_named(file) == {"fitline.pipeline", "numpy"}
    used = pickle.loads(file)
    used.predict(HOUSES)
    assert modules_named(pickle.dumps(used)) == {"fitline.pipeline", "numpy", "sklearn.pipeline"}


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.name)
def test_a_kept_file_predicts_in_a_new_process(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    arguments = ["-W", "error", "-c", PREDICT_IN_A_NEW_PROCESS, path, json.dumps(expected["rows"])]
    printed = subprocess.check_output([sys.executable, *arguments])
    assert json.loads(printed) == [approx(expected["predictions"], rel=1e-9)] * 2


def test_it_is_a_plain_pipeline_with_a_short_repr(pipeline):
    assert type(pipeline) is Pipeline
    assert repr(pipeline) == "Pipeline(steps=[('read', ReadColumns()), ('model', Predict())])"


def test_it_is_unpacked_only_as_it_loads(pipeline, monkeypatch):
    monkeypatch.delattr(module, "unpack")
    assert len(pipeline.predict(X)) == len(X)


def test_scikit_learn_inspects_it_as_it_does_its_own(pipeline):
    def inspected(model):
        return np.r_[
            model.score(X, Y),
            permutation_importance(model, X, Y, random_state=0).importances_mean,
            partial_dependence(model, X, ["age"], grid_resolution=5)["average"][0],
        ]

    assert inspected(pipeline) == approx(inspected(LinearRegression().fit(X, Y)), rel=1e-9)


def test_it_stays_fitted_when_cloned_refitted_or_saved_again(pipeline):
    joblib.dump(pipeline, file := io.BytesIO())
    expected = approx(pipeline.predict(X))
    assert joblib.load(io.BytesIO(file.getvalue())).predict(X) == expected
    assert clone(pipeline).predict(X) == expected
    assert cross_val_predict(pipeline, X, -Y) == expected


def test_writing_it_copies_no_array(tmp_path):
    large = np.zeros(2**21)
    component = Component(Encoder(np.zeros((1, 7)), large), Linear(large[:1], 0), TargetTransform())
    predictor = Predictor(Schema((Feature("x", "number"),)), (component,))
    with (tmp_path / "large").open("wb") as file:
        tracemalloc.start()
        module.dump_pipeline(predictor, file)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert file.tell() > large.nbytes > 20 * peak
