"""Values parsed a block at a time, against the standard library's parser."""

import json

import pytest

from fitline.errors import BadInput
from fitline.tables.limits import Limits
from fitline.tables.readers.json_parser import parse_values, without_comments

RECORDS = [
    {"text": '\\"}],{[ NaN // \\', "items": [{"at": at}, {}], "x": at / 7} for at in range(9_000)
]


def values_of(text):
    text = without_comments(text.encode())
    return list(parse_values(text, 0, len(text), Limits()))


@pytest.mark.parametrize("between", ["", "\n", " ,\n", ', // it"s {\n'])
def test_values_are_cut_only_where_they_end(between):
    values = [*RECORDS, {"longer than a block": RECORDS}, [1]]
    assert values_of(between.join(map(json.dumps, values))) == values


def test_nan_is_missing_and_integers_keep_every_digit():
    numbers = [2**64 - 1, 2**64, -(2**63) - 1, 10**30, 1.2345678901234567e-5]
    [[nan, *found]] = values_of(json.dumps([float("nan"), *numbers]))
    assert (nan, list(map(str, found))) == (None, list(map(str, numbers)))


def test_an_error_is_named_by_its_line():
    lines = list(map(json.dumps, RECORDS))
    lines[7_000] = '{"x": 1,\n"y": oops}'
    with pytest.raises(BadInput, match="on line 7002:"):
        values_of("\n".join(lines))
