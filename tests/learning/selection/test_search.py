import time

import numpy as np
import pytest
import threadpoolctl
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tests.learning.jobs import matrix_of, numbers, plan, run, warnings_of

from fitline.errors import BadInput
from fitline.learning.events import Outcome, Progress
from fitline.learning.selection.parallel import run_tasks
from fitline.learning.training import train

NOISY = numbers(60, 25, noise=6)


def events_of(columns, saved=(), deadline=None, **request):
    return list(train(plan(columns, **request), saved=saved, deadline=deadline, cores=2))


def candidates_in(events):
    return list(
        {c.key: c for e in events if isinstance(e, Progress) for c in e.candidates}.values()
    )


def test_a_grid_scores_as_grid_search_does():
    alphas = [0.1, 1, 10, 100, 1000]
    folds = KFold(5, shuffle=True, random_state=0)
    oracle = GridSearchCV(
        make_pipeline(StandardScaler(), Ridge()),
        {"ridge__alpha": alphas},
        cv=folds,
        scoring="neg_mean_absolute_error",
    )
    oracle.fit(matrix_of(NOISY), NOISY["y"])
    events = events_of(NOISY, regressor="ridge", search={"alpha": alphas}, metric="mae")
    assert [c.metrics.cv.mae for c in candidates_in(events)] == pytest.approx(
        -oracle.cv_results_["mean_test_score"]
    )
    assert events[-1].models[0].summary.params["alpha"] == oracle.best_params_["ridge__alpha"]
    assert (events[-2].done, events[-2].total) == (25, 25)


@pytest.mark.parametrize("strategy", ["random", "bayes", "halving"])
def test_each_strategy_finds_the_best_region_and_repeats_with_its_seed(strategy):
    dense = run(NOISY, regressor="ridge", search={"alpha": list(np.logspace(-4, 6, 100))})
    request = {
        "regressor": "ridge",
        "search": {"alpha": {"low": 1e-4, "high": 1e6, "log": True}},
        "strategy": strategy,
        "trials": 25,
    }
    events = events_of(NOISY, **request)
    assert len(candidates_in(events)) == 25
    assert events[-1].models[0].summary.metrics.cv.rmse < 1.02 * dense.summary.metrics.cv.rmse
    assert run(NOISY, **request).summary.params == events[-1].models[0].summary.params


def test_halving_ranks_only_those_scored_on_all_rows():
    request = {
        "regressor": "knn",
        "search": {"n_neighbors": {"low": 1, "high": 60}},
        "strategy": "halving",
        "trials": 18,
    }
    candidates = candidates_in(events_of(numbers(2400, 2), **request))
    assert [len(candidates), sum(c.loss is not None for c in candidates)] == [18, 2]
    assert all(isinstance(c.params["n_neighbors"], int) for c in candidates)


def test_compare_ranks_each_regressors_best_above_the_mean():
    specs = [
        {"regressor": "decision_tree", "search": {"max_depth": [2, 4]}},
        {"regressor": "linear"},
    ]
    outcome = events_of(numbers(200, 2), compare=specs)[-1]
    assert [model.summary.regressor for model in outcome.models] == [
        "linear",
        "decision_tree",
        "mean",
    ]


def test_all_leaves_out_what_does_not_suit_and_says_why():
    planned = plan({"x": np.linspace(-1, 1, 30), "y": np.linspace(1, 9, 30) ** 2}, compare="all")
    names = {search_space.kind.name for search_space in planned.search_spaces}
    assert {"exponential", "svr", "mean"} <= names and names.isdisjoint(
        {"power", "logarithmic", "auto"}
    )
    assert sum("not positive" in notice.detail for notice in planned.unsuited) == 2


def test_one_failing_candidate_does_not_fail_the_job():
    events = events_of(
        numbers(60, 2), regressor="gradient_descent", search={"learning_rate": [0.1, 50]}
    )
    assert events[-1].models[0].summary.params["learning_rate"] == 0.1
    assert [c.params["learning_rate"] for c in candidates_in(events) if c.error] == [50]
    assert "candidates_failed" in {notice.code for notice in events[-1].warnings}


def test_saved_candidates_are_not_scored_again_and_the_model_is_the_same():
    request = {"regressor": "decision_tree", "search": {"min_samples_leaf": [1, 3, 9, 20]}}
    whole = events_of(NOISY, **request)
    saved = sorted(candidates_in(whole), key=lambda c: c.loss)[:3]
    resumed = events_of(NOISY, saved=saved, **request)
    assert len(candidates_in(resumed)) == 1
    assert resumed[-1].models[0].summary == whole[-1].models[0].summary


def test_under_a_deadline_cheap_candidates_come_first_and_are_handed_over():
    planned = plan(
        numbers(30, 2),
        regressor="random_forest",
        search={"n_estimators": [10**6, 5]},
        time_budget_s=60,
    )
    events = train(planned, deadline=time.monotonic() + 60, cores=1)
    first = next(event for event in events if isinstance(event, Outcome))
    assert not first.final and first.models[0].summary.params["n_estimators"] == 5


def test_overfitting_and_no_skill_are_warned_of():
    random = np.random.default_rng(0)
    noise = {"x": random.normal(size=80), "y": random.normal(size=80)}
    model = run(noise, regressor="decision_tree", params={"min_samples_leaf": 1})
    assert {"overfitting", "no_better_than_mean"} <= warnings_of(model).keys()
    assert not warnings_of(run(numbers(80, 3), regressor="linear"))


@pytest.mark.parametrize("tasks", [1, 2, 5])
def test_fits_at_once_times_their_threads_stay_within_the_cores(tasks):
    running = []

    def task(data, threads):
        running.append(
            max(
                pool["num_threads"]
                for pool in threadpoolctl.threadpool_info()
                if pool["user_api"] == "blas"
            )
        )
        time.sleep(0.02)
        in_use = sum(running)
        running.pop()
        return in_use

    assert max(run_tasks([task] * tasks, plan(NOISY, regressor="mean").data, 2, 100, 1)) <= 2


THOUSAND = list(range(1, 1001))


@pytest.mark.parametrize(
    "request_, words",
    [
        ({"target": "Y1"}, "no column 'Y1'. Did you mean 'y'"),
        ({"target": "kind"}, "'kind' is a category column"),
        ({"features": ["xo"]}, "features: the dataset has no column 'xo'"),
        ({"features": ["y"]}, "'y' is the target"),
        ({"regressor": "rigde"}, "Did you mean 'ridge'"),
        ({"regressor": "ridge", "params": {"alhpa": 1}}, "Did you mean 'alpha'"),
        ({"regressor": "ridge", "search": {"alpha": [1, -1]}}, "alpha = -1"),
        ({"regressor": "ridge", "params": {"alpha": 1}, "search": {"alpha": [2]}}, "both"),
        (
            {"regressor": "ridge", "search": {"alpha": {"low": 1, "high": 2}}, "strategy": "grid"},
            "needs lists",
        ),
        (
            {
                "regressor": "random_forest",
                "search": {"max_depth": THOUSAND, "n_estimators": THOUSAND},
            },
            "1,000,000 points",
        ),
        ({"regressor": "random_forest", "cv": {"method": "loo"}}, "100,000 fits.*Use k-fold"),
        ({"cv": {"method": "loo"}}, "Use k-fold"),
        ({"cv": {"method": "time", "column": "kind"}}, "dates or numbers"),
        ({"weights": "x0"}, "'x0' is empty or negative"),
        ({"regressor": "power"}, "takes the log of 'y'.*not positive"),
        ({"compare": [{"regressor": "auto"}]}, "job of its own"),
    ],
)
def test_a_request_that_cannot_work_is_refused_with_a_way_out(request_, words, long_table):
    with pytest.raises(BadInput, match=words):
        plan(long_table, **request_)


@pytest.fixture(scope="module")
def long_table():
    columns = numbers(100_000, 2)
    return columns | {
        "x0": columns["x0"] - columns["x0"].mean(),
        "y": columns["y"] - 5,
        "kind": ["a", "b"] * 50_000,
    }
