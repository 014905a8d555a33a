"""The quick reader of JSON's numbers, against the standard library's parser."""

import json
import random
from decimal import Decimal

import numpy as np
import pytest

from fitline.errors import TooLarge
from fitline.inference.json_body import loads
from fitline.inference.json_numbers import read_numbers


def read(text):
    return read_numbers(text.encode(), 0, len(text) - 1)


@pytest.mark.parametrize("spelling", ["{!r}", "{:.17e}", "{:.3E}", "{:.15g}"])
def test_floats_of_every_size_are_read_to_the_last_bit(spelling):
    draw = np.random.default_rng(0)
    values = draw.normal(size=(300, 100)) * 10.0 ** draw.integers(-200, 200, (300, 1))
    declined = 0
    for row in values.tolist():
        text = f"[{', '.join(map(spelling.format, row))}]"
        if (numbers := read(text)) is None:
            declined += 1
        else:
            assert numbers.tolist() == json.loads(text, parse_int=float)
    assert declined < 10


def test_numbers_near_the_middle_of_two_floats_are_right_or_declined():
    draw = np.random.default_rng(1)
    for value in (draw.random(20_000) * 10.0 ** draw.integers(-20, 20, 20_000)).tolist():
        text = f"{(Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2:.17e}"
        assert (numbers := read(f"[{text}]")) is None or numbers[0] == float(text)


@pytest.mark.parametrize(
    "text",
    [
        "[0, -0.0, 7, 0.000123456789012345678, 123456789012345678, 1e5, 2E+3, 0e0]",
        "[\n  [\r\n 1.5,\t2 ] , [3,4]\n]",
        "[[1],[2]]",
    ],
)
def test_the_usual_spellings_are_not_declined(text):
    assert read(text).tolist() == json.loads(text, parse_int=float)


def test_any_text_is_declined_or_read_as_the_parser_reads_it():
    draw, accepted = random.Random(0), 0
    words = [*"0011799,,,[].-+eE ", "],[", "12345678", "null", '"', "\f", ":", "/", "é"]
    for _ in range(100_000):
        inside = "".join(draw.choices(words, k=draw.randrange(8)))
        text = draw.choice(["[%s]", "[[%s]]", "[[1,2],%s]", "[0.%s]"]) % inside
        if (numbers := read(text)) is not None:
            accepted += 1
            np.testing.assert_array_equal(numbers, np.array(json.loads(text), float), strict=True)
    assert accepted > 4000


def test_a_row_that_would_become_millions_of_objects_is_refused():
    rows = loads(b'{"rows": [[' + b"{}," * 3_000_000 + b"{}]]}", 16)["rows"]
    with pytest.raises(TooLarge, match="in one row"):
        list(rows)
