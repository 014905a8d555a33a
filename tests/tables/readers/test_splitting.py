"""Splitting text into cells."""

import csv
import io
import random

import pytest

from fitline.errors import BadInput, TooLarge
from fitline.tables.limits import Limits
from fitline.tables.readers.splitting import split_rows

CELLS = ["", " a ", "é", '5" nail', '""', '"a|b"', ' "a|b" ', '"say ""hi"""', '"a\n\n|b"']


def rows_of(text, delimiter=","):
    return list(split_rows(io.StringIO(text), delimiter, Limits()))


@pytest.mark.parametrize("delimiter", [",", "\t", "|", "^", "]", "\\", "§"])
def test_rows_and_their_lines_with_loose_quotes(delimiter):
    pick = random.Random(0)
    rows = ("|".join(pick.choices(CELLS, k=pick.randint(0, 5))) for _ in range(5_000))
    text = "\n".join(rows).replace("|", delimiter)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    expected, line = [], 1
    for row in reader:
        expected.append((line, [cell.strip() for cell in row]))
        line = reader.line_num + 1
    assert rows_of(text, delimiter) == expected


def test_a_quote_that_is_never_closed_is_named_by_its_line():
    above = "a,b\n" * 9_000
    with pytest.raises(BadInput, match="opens on line 9001 "):
        rows_of(f'{above}1,"x\n2,"y\n{above}')
    for last in ('1,"x', '1,"x\n', '1,"x\n2,"y" z,"w" \n'):
        with pytest.raises(BadInput, match="opens on line 9001 "):
            rows_of(above + last)
    with pytest.raises(TooLarge, match="on line 9001 "):
        rows_of(f'{above}1,"x\n{above * 40}')
