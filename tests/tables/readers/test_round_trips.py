"""Random tables, written in random dialects, are read back equal."""

import csv
import gzip
import io
import random
from datetime import datetime, timedelta

import pytest

NAMES = ["area", "Price (€)", "a, b", "x;y", 'say "hi"', "^a$", "*", "T °C", "in|out", "n rooms"]
WORDS = [
    "red",
    "NA",
    "None",
    "São Paulo",
    "a,b",
    "x;y",
    '5" nail',
    "two\nlines",
    "it's",
    "a|b",
    "ß",
]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%dT%H:%M:%S"]


def random_column(pick, rows, decimal):
    """Values, the text of each, and a mark for a missing one. The first is unambiguous."""
    kind = pick.choice(["number", "number", "whole", "code", "word", "boolean", "date"])
    missing = pick.choice(["", "NA", "?", "n/a", "#N/A", "-"])
    if kind in ("number", "whole"):
        digits, group = pick.randint(1, 3) * (kind == "number"), pick.choice(["", ","])
        values = [1234567, *(round(pick.gauss(0, 10 ** pick.randint(0, 5)), digits) for _ in rows)]
        marks = str.maketrans(",.", pick.choice([".,", " ,"]) if decimal == "," else ",.")
        unit = pick.choice(["{}", "{}", "${}", "{} €", "{}%"])
        return values, lambda x: unit.format(f"{x:{group}.{digits}f}".translate(marks)), missing
    if kind == "code":
        return ["00710", *(f"{pick.randrange(99999):05}" for _ in rows)], str, ""
    if kind == "word":
        return ["blue", *(pick.choice(WORDS) for _ in rows)], str, ""
    if kind == "boolean":
        no_yes = pick.choice([("no", "yes"), ("False", "True"), ("NO", "Yes")])
        return [True, *(pick.random() < 0.5 for _ in rows)], no_yes.__getitem__, missing
    form, first = pick.choice(DATES), datetime(2024, 1, 31)
    values = [first, *(first + timedelta(pick.randint(-999, 999)) for _ in rows)]
    return values, lambda moment: moment.strftime(form), missing


def random_file(seed):
    pick = random.Random(seed)
    rows, decimal = range(pick.choice([2, 5, 30, 300])), pick.choice(".,")
    table, text = {}, {}
    for name in pick.sample(NAMES, pick.randint(1, 5)):
        values, spell, missing = random_column(pick, rows, decimal)
        table[name] = [values[0], *(None if pick.random() < 0.1 else x for x in values[1:])]
        text[name] = [missing if x is None else spell(x) for x in table[name]]
    table["y"] = [pick.randint(10, 99) for _ in range(len(rows) + 1)]
    text["y"] = list(map(str, table["y"]))

    lines = [list(text), *map(list, zip(*text.values(), strict=True))]
    if pick.random() < 0.2:
        lines = [[at - 1 if at else "", *line] for at, line in enumerate(lines)]
    above = pick.choice([[], [], [["Sales report"], []], [["# exported by a script"]]])
    below = pick.choice([[], [], [[], ["Source: our survey"]], [[], []]])
    lines.insert(pick.randint(2, len(lines)), [])
    lines = [*above, *lines, *below]
    if pick.random() < 0.3:
        width = max(map(len, lines)) + pick.randint(0, 2)
        lines = [line + [""] * (width - len(line)) for line in lines]
    csv.writer(
        file := io.StringIO(),
        delimiter=pick.choice(",;\t|"),
        lineterminator=pick.choice(["\n", "\r\n"]),
        quoting=pick.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(lines)
    content = file.getvalue().encode(pick.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return table, gzip.compress(content) if pick.random() < 0.1 else content


@pytest.mark.usefixtures("rewritten_or_not")
@pytest.mark.parametrize("seeds", [range(40), range(40, 80)])
def test_round_trips(read, read_like, seeds):
    for seed in seeds:
        expected, content = random_file(seed)
        table = read(content)
        assert table.frame.to_dict(as_series=False) == expected, seed
        assert read_like(table.columns[:-1], content).frame.equals(table.frame[:, :-1]), seed
