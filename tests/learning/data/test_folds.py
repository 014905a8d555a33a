import numpy as np
import pytest
from sklearn import model_selection as oracle

from fitline.errors import BadInput
from fitline.learning.data.folds import held_out_rows, make_folds
from fitline.learning.request import CrossValidation


def splits(rows, keys=None, seed=0, **cv):
    folds = make_folds(CrossValidation(**cv), rows, keys, seed)
    return [tuple(map(list, folds.split(fold))) for fold in range(len(folds))]


def expected(splitter, rows, **more):
    return [(sorted(a), sorted(b)) for a, b in splitter.split(np.zeros(rows), **more)]


@pytest.mark.parametrize("rows, folds, seed", [(10, 5, 0), (23, 4, 7), (101, 10, 42)])
def test_shuffled_folds_are_scikit_learns(rows, folds, seed):
    assert splits(rows, seed=seed, folds=folds) == expected(
        oracle.KFold(folds, shuffle=True, random_state=seed), rows
    )
    repeated = oracle.RepeatedKFold(n_splits=folds, n_repeats=3, random_state=seed)
    assert splits(rows, seed=seed, method="repeated", folds=folds) == expected(repeated, rows)
    assert splits(rows, method="loo") == expected(oracle.LeaveOneOut(), rows)


@pytest.mark.parametrize("rows, fraction, seed", [(10, 0.3, 0), (5000, 0.3, 42), (77, 0.01, 3)])
def test_a_test_fraction_is_scikit_learns(rows, fraction, seed):
    _, test = oracle.train_test_split(np.arange(rows), test_size=fraction, random_state=seed)
    assert list(np.flatnonzero(held_out_rows(fraction, "kfold", rows, None, seed))) == sorted(test)


def test_group_folds_are_scikit_learns():
    groups = np.random.default_rng(0).integers(17, size=200).astype(float)
    assert splits(200, groups, method="group", column="g") == expected(
        oracle.GroupKFold(5), 200, groups=groups
    )


def test_time_folds_are_scikit_learns_whatever_the_file_order():
    times = np.random.default_rng(0).permutation(47)
    by_time = [
        (sorted(times[a]), sorted(times[b]))
        for a, b in splits(47, times, method="time", column="t")
    ]
    assert by_time == expected(oracle.TimeSeriesSplit(5), 47)


def test_rows_of_one_moment_are_never_on_both_sides():
    times = np.repeat(np.arange(9.0), [1, 1, 30, 2, 2, 2, 9, 1, 4])
    for earlier, later in splits(len(times), times, method="time", column="t", folds=4):
        assert times[earlier].max() < times[later].min()
    is_test = held_out_rows(0.15, "time", len(times), times, 0)
    assert times[~is_test].max() < times[is_test].min()


def test_a_test_fraction_of_groups_takes_whole_groups():
    groups = np.repeat(np.arange(20.0), 5)
    is_test = held_out_rows(0.3, "group", 100, groups, 0)
    assert is_test.sum() == 30
    assert set(groups[is_test]).isdisjoint(groups[~is_test])


def test_a_column_names_each_rows_fold():
    keys = np.array([3.0, 1, 3, 2, 1, 2])
    assert [held for _, held in splits(6, keys, method="column", column="f")] == [
        [1, 4],
        [3, 5],
        [0, 2],
    ]


def test_too_few_groups_are_refused_with_the_figure():
    with pytest.raises(BadInput, match="at least 5 different values of 'g', and there are 3"):
        splits(9, np.arange(9.0) % 3, method="group", column="g")
