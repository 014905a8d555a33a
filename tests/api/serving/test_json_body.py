"""Long arrays read in pieces, against the standard library's parser."""

import json

import numpy as np
import pytest

from fitline.api.serving.json_body import loads
from fitline.errors import TooLarge


def pieces_of(data):
    return list(loads(json.dumps({"data": data}).encode(), 16)["data"].pieces(as_numbers=True))


@pytest.mark.parametrize("shape", [(30_000,), (300, 100), (30_000, 1)])
def test_floats_of_every_size_become_arrays_to_the_last_bit(shape):
    draw = np.random.default_rng(0)
    values = draw.normal(size=shape) * 10.0 ** draw.integers(-300, 300, shape)
    pieces = pieces_of(values.tolist())
    assert len(pieces) > 1
    assert all(isinstance(piece, np.ndarray) for piece in pieces)
    np.testing.assert_array_equal(np.concatenate(pieces), values, strict=True)


@pytest.mark.parametrize(
    "last",
    [[1, True], [1, False], [1, None], [1, "2"], [1], [1, 2, 3], [], [1, [2]], {}, "12", 3],
    ids=repr,
)
def test_a_piece_with_anything_but_even_rows_of_numbers_stays_as_it_was_sent(last):
    piece = pieces_of([[1.5, 2]] * 10_000 + [last])[-1]
    assert json.dumps(piece[-2:]) == json.dumps([[1.5, 2], last])


def test_a_row_that_would_become_millions_of_objects_is_refused():
    rows = loads(b'{"rows": [[' + b"{}," * 3_000_000 + b"{}]]}", 16)["rows"]
    with pytest.raises(TooLarge, match="in one row"):
        list(rows)
