"""Finding the table in a text file."""

import pytest

from fitline.errors import BadInput

pytestmark = pytest.mark.usefixtures("both_readers")

TABLE = {"town": ["Oslo", "São Paulo", "Oslo"], "x": [1.5, 2, 3], "y": [10, 20, 30]}
ROWS = "Oslo,1.5,10\nSão Paulo,2,20\nOslo,3,30\n"
CSV = f"town,x,y\n{ROWS}"
SAME_TABLE = {
    "plain": CSV,
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "spaces after commas": CSV.replace(",", ", ").replace("Oslo", '"Oslo" '),
    "aligned": "town         x    y\nOslo       1.5   10\nSão Paulo    2   20\nOslo         3   30",
    "single spaces": 'town x y\nOslo 1.5 10\n"São Paulo" 2 20\nOslo 3 30\n',
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "UTF-8 with a mark": CSV.encode("utf-8-sig"),
    "UTF-16": CSV.encode("utf-16"),
    "cp1252": CSV.encode("cp1252"),
    "title": f"Sales report\n\n{CSV}",
    "title with commas": f"Sales, by town, 2024, final\n{CSV}",
    "padded title": f"Sales report,,\n,,\n{CSV}",
    "export details": f"Source,ACME\nRows,3\n\n{CSV}",
    "comments": f"# a, b, c\n#\n{CSV}".replace("20\n", "20\n# checked, twice, by, hand\n"),
    "header in a comment": f"# made by a script\n# {CSV}",
    "sep line": f"sep=,\n{CSV}",
    "group names": f"Place,Figures,\n{CSV}",
    "units": f"town,x,y\n,m,EUR\n{ROWS}",
    "full units": f"town,x,y\n[name],[m],[EUR]\n{ROWS}",
    "footer": f"{CSV}\nSource: a survey, of sorts, in 2024, by us\n",
    "padded footer": f"{CSV},,\nConfidential,,\nDo not share,,\n",
    "total": f"{CSV}Total,6.5,60\n",
    "total and note": f"{CSV}Total,6.5,60\n\n* provisional\n",
    "empty rows": CSV.replace("10\n", "10\n\n,,\n   \n") + ",,\n\n",
    "trailing columns": CSV.replace("\n", ",,\n"),
    "trailing commas on rows alone": "town,x,y\n" + ROWS.replace("\n", ",\n"),
    "repeated header": CSV.replace("20\n", "20\ntown,x,y\n"),
    "padded names": f' town ,"x\n",y \n{ROWS}',
    "index": ",town,x,y\n7,Oslo,1.5,10\n0,São Paulo,2,20\n3,Oslo,3,30\n",
    "index saved twice": ",Unnamed: 0,town,x,y\n0,4,Oslo,1.5,10\n1,5,São Paulo,2,20\n2,6,Oslo,3,30",
    "R's index": '"town" "x" "y"\n"1" "Oslo" 1.5 10\n"2" "São Paulo" 2 20\n"3" "Oslo" 3 30',
    "rule": f"town,x,y\n----,---,---\n{ROWS}",
    "code fence": f"```csv\n{CSV}```\n",
}


def cells(table):
    return table.frame.to_dict(as_series=False)


@pytest.mark.parametrize("name", SAME_TABLE)
def test_the_same_table_however_it_is_saved(read, read_like, name):
    table = read(SAME_TABLE[name])
    assert cells(table) == TABLE
    assert cells(read_like(table.columns[:2], SAME_TABLE[name])) == {
        name: TABLE[name] for name in ("town", "x")
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4\n", {"column_1": [1, 3], "column_2": [2, 4]}),
        ("a,?\nb,4\na,5\n", {"column_1": ["a", "b", "a"], "column_2": [None, 4, 5]}),
        ("1,5;2,5\n3,5;4,5\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4.5]}),
        ("Readings\n1 2\n3 4\n", {"column_1": [1, 3], "column_2": [2, 4]}),
        ("2020,5\n2021,6\n", {"column_1": [2020, 2021], "column_2": [5, 6]}),
        ("# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("land,2020,2021\nA,1,2\nB,3,4\n", {"land": ["A", "B"], "2020": [1, 3], "2021": [2, 4]}),
        ("0,1,2\n.5,2,1\n.7,4,3\n", {"0": [0.5, 0.7], "1": [2, 4], "2": [1, 3]}),
        ("s,1/22/20,1/23/20\nA,1,2\n", {"s": ["A"], "1/22/20": [1], "1/23/20": [2]}),
        ("Rows,2\n\nx,y\n1,2\n3,4\n5,6\n", {"x": [1, 3, 5], "y": [2, 4, 6]}),
        ("By,me\nRows,2\n\nk,y\na,2\nb,4\nc,6\n", {"k": ["a", "b", "c"], "y": [2, 4, 6]}),
        ("a,b\nred,big\nblue,small\n", {"a": ["red", "blue"], "b": ["big", "small"]}),
        ("#,y\n1,2\n3,4\n", {"#": [1, 3], "y": [2, 4]}),
        ("# of rooms,y\n1,2\n3,4\n", {"# of rooms": [1, 3], "y": [2, 4]}),
        ("c,y\n#f00,2\n#0f0,4\n#00f,\n", {"c": ["#f00", "#0f0", "#00f"], "y": [2, 4, None]}),
        ("x,y\n#N/A,\n1,2\n#N/A,4\n", {"x": [None, 1, None], "y": [None, 2, 4]}),
        ("k,y\na,1\nb,2\nc,\n", {"k": ["a", "b", "c"], "y": [1, 2, None]}),
        ("k,y\nTotal,1\nb,2\nTotal,3\n", {"k": ["Total", "b", "Total"], "y": [1, 2, 3]}),
        ("k,y\na,unknown\nb,2\nc,3\nd,4\n", {"k": list("abcd"), "y": [None, 2, 3, 4]}),
        ("k,y\nNote: a,1\nNote: b,\n", {"k": ["Note: a", "Note: b"], "y": [1, None]}),
        ("x,y\n1,5\n2,6\nAverage,5.5\n", {"x": [1, 2], "y": [5, 6]}),
        ("k,y\nGood,5\nAverage,3\n", {"k": ["Good", "Average"], "y": [5, 3]}),
        ("   a  b\n0  1  2\n1  3  4\n", {"a": [1, 3], "b": [2, 4]}),
        ("x^2,y\n1,2\n", {"x^2": [1], "y": [2]}),
        ("[m2],{y}\n1,2\n", {"[m2]": [1], "{y}": [2]}),
        ("^a$,*,a\n1,x,3\n", {"^a$": [1], "*": ["x"], "a": [3]}),
        ("a,a,,a_2\n1,2,3,4\n", {"a": [1], "a_3": [2], "column_3": [3], "a_2": [4]}),
        (",y\n2001,1\n2002,2\n", {"column_1": [2001, 2002], "y": [1, 2]}),
        ('k,y\n5" nail,1\n"Big" Joe,2\n', {"k": ['5" nail', "Big Joe"], "y": [1, 2]}),
        ('k,y\n"a\n\n# b",1\nc,2\n', {"k": ["a\n\n# b", "c"], "y": [1, 2]}),
        ("k,y\na;b|c,1\nd;e|f,2\n", {"k": ["a;b|c", "d;e|f"], "y": [1, 2]}),
        ("item no\tqty\nitem 1\t5\nitem 2\t6\n", {"item no": ["item 1", "item 2"], "qty": [5, 6]}),
        ("price\n1,5\n2,25\n3\n", {"price": [1.5, 2.25, 3]}),
        ("sale price\n1\n2\n", {"sale price": [1, 2]}),
        ("mass\n12 kg\n14 kg\n", {"mass": [12, 14]}),
        ("town\nNew York\nSan José\n", {"town": ["New York", "San José"]}),
    ],
)
def test_tables_that_are_easy_to_mistake(read, text, expected):
    assert cells(read(text)) == expected


def test_says_what_it_decided_and_skipped(read):
    table = read(
        b'Report\n\nk;x\n"a\nb";1,5\n# note\nc;2\n;\nd\x00;3;\ne\n\nTotal;6,5\n' + b" " * 99
    )
    assert table.read_as | {"spellings": None} == {
        "format": "csv",
        "encoding": "utf-8",
        "delimiter": ";",
        "decimal": ",",
        "header": True,
        "spellings": None,
    }
    assert [notice.detail for notice in table.warnings] == [
        "Skipped what stands above the table: line 1.",
        "Skipped comments and repeated headers: line 6.",
        "Skipped the footer: lines 10, 12.",
        "Skipped empty rows: line 8.",
    ]
    assert cells(table) == {"k": ["a\nb", "c", "d"], "x": [1.5, 2, 3]}


def test_a_short_row_is_kept_and_reported(read):
    table = read("a,b,c\n1,2,3\n4,5\n6,7,\n")
    assert table.frame["c"].to_list() == [3, None, None]
    assert [notice.code for notice in table.warnings] == ["short_rows"]
    assert "on line 3." in table.warnings[0].detail


@pytest.mark.parametrize(
    ("content", "code", "named"),
    [
        ("", "empty_file", "no cells"),
        (" \n\n", "empty_file", "no cells"),
        ("a,b\n", "no_rows", "header=false"),
        (bytes(range(256)) * 4, "unknown_format", "binary"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "ragged_rows", "line 3"),
        ("a,b\n1,2,5\n2,3,5\n3,4,5\n", "ragged_rows", "lines 2-4"),
        ("a  b  c\n1  2  3\n4     6\n7  8  9\n", "ragged_rows", "line 3"),
        ('a,b\n1,x\n2,"y\n3,z\n', "unclosed_quote", "line 3"),
        ('a,b\n1,"x\n2,"y\n3,z\n', "unclosed_quote", "line 2"),
    ],
)
def test_refusals_name_the_cause(read, content, code, named):
    with pytest.raises(BadInput) as refusal:
        read(content)
    assert refusal.value.code == code
    assert named in refusal.value.detail


def test_options_override_what_is_inferred(read):
    assert cells(read("1,2\n3,4\n", header=True)) == {"1": [3], "2": [4]}
    assert cells(read("a\nb\n", header=False)) == {"column_1": ["a", "b"]}
    assert cells(read("a:b\n1:2\n", delimiter=":")) == {"a": [1], "b": [2]}
    assert cells(read("k\nŁódź\n".encode("cp1250"), encoding="cp1250")) == {"k": ["Łódź"]}
    for options in ({"delimiter": "ab"}, {"encoding": "rot13"}, {"encoding": "none"}):
        with pytest.raises(BadInput):
            read("a,b\n1,2\n", **options)


def test_a_late_accent_decides_the_encoding(read):
    text = "k,y\n" + f"{'a' * 99},1\n" * 25_000 + "°,2\n"
    for encoding in ("cp1252", "utf-8"):
        assert read(text.encode(encoding)).frame["k"][-1] == "°"
