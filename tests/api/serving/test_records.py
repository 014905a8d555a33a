"""JSON to the raw matrix, for short bodies and for those that are parsed in pieces."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitline.api.serving.json_body import LongArray, loads
from fitline.api.serving.records import from_columns, from_lists, from_records
from fitline.errors import BadInput, TooLarge
from fitline.inference.schema import Feature, Schema

NUMBERS = Schema((Feature("a", "number"), Feature("b b", "number")))
MIXED = Schema(
    (
        Feature("size", "number"),
        Feature("colour", "category", levels=("red", 'a "],[" b\\')),
        Feature("garden", "boolean"),
        Feature("when", "datetime"),
    )
)
LENGTHS = pytest.mark.parametrize("length", [3, 9000])


def parsed(value, **options):
    return loads(json.dumps({"value": value}, **options).encode(), 16)["value"]


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, LongArray):
        runs = [
            run if isinstance(run, list) else run.tolist() for run in value.pieces(as_numbers=True)
        ]
        value = [each for run in runs for each in run]
    return [plain(each) for each in value] if isinstance(value, list) else value


leaves = st.none() | st.integers(-9, 9) | st.text('[]{},"\\é', max_size=4)
values = st.recursive(
    leaves,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('"[', max_size=2), inner),
    max_leaves=5,
)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(values, values, st.sampled_from([None, 1]))
def test_long_arrays_hold_what_the_standard_parser_finds(usual, odd, indent):
    long = [usual] * 3000 + [odd] + [usual] * 3000
    value = {"first": long, "inputs": [{"data": long}, odd]}
    assert plain(parsed(value, indent=indent)) == value


@LENGTHS
def test_every_layout_gives_the_same_matrix(length):
    table = np.random.default_rng(0).normal(size=(length, 3))
    table[-1, 2] = np.nan
    names = [" b  b", "extra", "a"]
    data = np.where(np.isnan(table), None, table)
    records = [dict(zip(names, row, strict=True)) for row in data.tolist()]
    columns = parsed(dict(zip(names, data.T.tolist(), strict=True)))
    for matrix, _ in (
        from_lists(NUMBERS, names, parsed(data.tolist())),
        from_records(NUMBERS, parsed(records)),
        from_columns(NUMBERS, names, list(columns.values())),
    ):
        np.testing.assert_array_equal(matrix, table[:, [2, 0]])


@LENGTHS
def test_text_and_typed_cells(length):
    rows = [
        ["3.5", " RED ", "yes", "1970-01-03"],
        [2, 'a "],[" b\\', False, "1970-01-01T18:00:00+06:00"],
        [None, "violet", None, None],
    ]
    matrix, notices = from_lists(MIXED, MIXED.names, parsed(rows * (length // 3)))
    expected = [[3.5, 0, 1, 2], [2, 1, 0, 0.5], [np.nan, -1, np.nan, np.nan]]
    np.testing.assert_array_equal(matrix, expected * (length // 3))
    assert [(each.code, each.column) for each in notices] == [("unseen_category", "colour")]
    assert "violet" in notices[0].detail


@LENGTHS
@pytest.mark.parametrize(
    "bad",
    [
        [[1], [2, 3, 4]],
        [[1, [2]]],
        [[[1, 2], []]],
        [[], [1, 2]],
        [7, 8],
        [[True, 2]],
        [[1, "x"]],
        [[1, {}]],
    ],
)
def test_a_bad_row_is_refused_by_its_number(length, bad):
    with pytest.raises(BadInput, match=rf"[Rr]ow {length}\b"):
        from_lists(NUMBERS, NUMBERS.names, parsed([[1.5, 2.5]] * length + bad))


@LENGTHS
def test_an_absent_key_is_named(length):
    rows = [{"a": 1, "b b": 2}] * length + [{"a": 1, "b_b": 2}]
    with pytest.raises(BadInput, match=rf"Row {length} has no column 'b b'.*'b_b'"):
        from_records(NUMBERS, parsed(rows))


@LENGTHS
def test_whole_numbers_past_64_bits_are_read_and_endless_ones_refused(length):
    data = [[1.5, 2.5]] * length + [[10**30, 2**63]]
    assert from_lists(NUMBERS, NUMBERS.names, parsed(data))[0][-1].tolist() == [1e30, 2.0**63]
    for endless in (10**400, float("inf"), float("nan")):
        with pytest.raises(BadInput, match="finite"):
            from_lists(NUMBERS, NUMBERS.names, parsed([*data, [endless, 1]]))


def test_a_repeated_feature_and_uneven_columns_are_refused():
    with pytest.raises(BadInput, match="'a' twice"):
        from_lists(NUMBERS, ["a", "b b", "a"], [[1, 2, 3]])
    with pytest.raises(BadInput, match="'a' has 1 values"):
        from_columns(NUMBERS, NUMBERS.names, [[1], [1, 2]])


def test_nesting_is_limited_but_brackets_in_text_do_not_count():
    assert loads(b"[" * 16 + b'"[[["' + b"]" * 16, 16)
    with pytest.raises(TooLarge, match="nested"):
        loads(b"[" * 17 + b"]" * 17, 16)
