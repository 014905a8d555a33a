"""Finding the table in a text file."""

import pytest

from fitline.errors import BadInput

pytestmark = pytest.mark.usefixtures("rewritten_or_not")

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
    "dashes for units": f"town,x,y\n-,-,-\n{ROWS}",
    "rare units": f"town,x,y\n-,µS/cm,mg/L\n{ROWS}",
    "units and a 1": f"town,x,y\nname,W/m2,[1]\n{ROWS}",
    "settings above": f"Gain,5\nOperator,Ann\nRate,2.5\n{CSV}",
    "a note among the rows": CSV.replace("20\n", "20\nNote: new sensor,,\n"),
    "notes under a heading": f"{CSV}Notes,,\nsee,,\n,checked by,lab\n",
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


SPECTRUM = "".join(f"{900 - row},{row / 8}\n" for row in range(40))
SETTINGS = "START,900\nEND,861\nPOINTS,40\n"


@pytest.mark.parametrize("delimiter", [",", "\t", ";"])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        (f"TITLE,\nMAKER,Acme\nOPERATOR,lab\n{SETTINGS}DATA\n{SPECTRUM}", "column_2"),
        (f"{SETTINGS}{SPECTRUM}", "column_2"),
        (f"Maker,Acme\nGain,5\nRate,10\n\n{SPECTRUM}", "column_2"),
        (f"Gain,5\nRate,10\nMode,fast\n[Data]\n{SPECTRUM}", "column_2"),
        (f"MAKER,Acme\n{SETTINGS}nm,signal\n{SPECTRUM}", "signal"),
        (f"{SETTINGS}nm,signal\nnm,mV\n{SPECTRUM}", "signal"),
        (f"nm,signal\n{SPECTRUM}{SETTINGS}", "signal"),
        (f"nm,signal\n{SPECTRUM}\n[Run]\nDate,2024-01-31\nOperator,Ann\nGain,5\n", "signal"),
        (f"{SETTINGS}{SPECTRUM}\nGain,5\n", "column_2"),
    ],
)
def test_an_instruments_settings_are_not_rows(read, text, name, delimiter):
    table = read(text.replace(",", delimiter))
    assert table.frame[name].to_list() == [row / 8 for row in range(40)]
    assert {notice.code for notice in table.warnings} == {"lines_skipped"}


WEATHER = "".join(
    f"2024-01-{day:02},{'ab'[day % 2]},{day / 2},8,{day % 4}\n" for day in range(1, 21)
)


@pytest.mark.parametrize(
    "text",
    [
        f",,,quality,\n,,,flag,\n{WEATHER}",
        f"day,name,total,code,mean\n{WEATHER}",
        f"yyyy-mm-dd,,mm,,m/s\n,,Sum,Smp,Avg\n{WEATHER}",
        f"Gain,5\nRate,10\n{WEATHER}",
        WEATHER.replace("2024-01-11", ",,,moved,\n2024-01-11"),
        f"{WEATHER}Notes,,,,\n,,,see log,\n,lab,checked by,,\n",
        WEATHER.replace(",3\n", ",3,Provisional\n"),
    ],
)
def test_labels_and_notes_are_not_rows(read, text):
    table = read(f"date,site,rain,flag,wind\n{text}")
    assert table.frame.equals(read(f"date,site,rain,flag,wind\n{WEATHER}").frame)
    assert {notice.code for notice in table.warnings} == {"lines_skipped"}


@pytest.mark.parametrize(
    "row", [",a,,,", "NA,NA,NA,NA,NA", ",b,<5,<1,<2", "soon,a,1,8,2", ",c,1,,", "?,a,n.d.,,"]
)
def test_rows_with_missing_or_odd_cells_are_still_rows(read, row):
    for rows in (f"{row}\n{WEATHER}", f"{WEATHER}{row}\n{WEATHER}", f"{WEATHER}{row}\n"):
        assert len(read(f"date,site,rain,flag,wind\n{rows}").frame) == rows.count("\n")


NUMBERS = "".join(f"{row},{row}.5,{row % 7}\n" for row in range(20))
SITES = "".join(f"s{row % 3},{row}.5,{row % 7}\n" for row in range(20))


@pytest.mark.parametrize(
    ("above", "rows", "below"),
    [
        ("Logger,st1,CR1000,123,Std\nk,a,b\nRN,Deg C,%\n,Avg,Smp\n", NUMBERS, ""),
        ("k,a,b\n5s,14n,10s\n", NUMBERS, ""),
        ("k,a,b\n1000 t,10^3 m,%\n", NUMBERS, ""),
        ("k,a,b\nTicker,ACME,ACME\nDate,,\n", NUMBERS, ""),
        ("Model,X1,rev2\nGain,5,dB\nRate,10,Hz\nk,a,b\n", NUMBERS, "Gain,5,dB\nRate,10,Hz\n"),
        ("Operator,Ann,\nGain,5,\nRate,2,\nk,a,b\n", SITES, "Gain,5\nRate,2\n"),
        ("k,a,b\n", NUMBERS, "Min,1,2\nMax,3,4\n"),
        ("k,a,b\n", NUMBERS, "1 Provisional figures,,\n2) Break in series,,\n"),
        ("k,a,b\n", NUMBERS, "\n1,Provisional figures,\n2,Break in series,\n"),
        ("k,a,b\n", SITES, "a Estimated,,\n(2) Revised,,\n"),
    ],
)
def test_what_stands_around_a_table_is_skipped_at_upload_and_later(
    read, read_like, above, rows, below
):
    table = read(above + rows + below)
    assert table.frame.equals(read(f"k,a,b\n{rows}").frame)
    assert read_like(table.columns, above + rows + below).frame.equals(table.frame)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (f"Source,ACME\nRows,20\nk,2019,2020\n{NUMBERS}", ["k", "2019", "2020"], 20),
        (f"Title\nSubtitle\nk,1,2\n{NUMBERS}", ["k", "1", "2"], 20),
        (f"k,a,b\nA1,1,2\nB2,3,4\n{NUMBERS}C3,1,2\nD4,3,4\n", ["k", "a", "b"], 24),
        (f"k,a,b\nND,1,2\nND,3,4\n{NUMBERS}ND,1,2\nND,3,4\n", ["k", "a", "b"], 24),
        (f"k,a,b\nrare,1,2\nodd,3,4\n{SITES}new,1,\nnewer,3,\n", ["k", "a", "b"], 24),
    ],
)
def test_names_and_rows_that_resemble_settings(read, text, names, rows):
    frame = read(text).frame
    assert (frame.columns, len(frame)) == (names, rows)


def test_prose_above_aligned_columns_is_no_header(read):
    prose = "Town\nEstimated data is marked with a * after the value.\n"
    rows = (
        f"{2000 + at} {at}.5{'*' * (at % 4 == 0)} 3 4 5{'  Draft' * (at > 7)}\n" for at in range(10)
    )
    table = read(f"{prose}year  rain  a  b  c\n      mm\n{''.join(rows)}")
    assert table.frame["rain"].to_list() == [at + 0.5 for at in range(10)]


def test_a_remark_after_aligned_columns_is_left_out(read):
    rows = (f"{2000 + at}  {at:3}.5{'  not yet final' * (at > 6)}\n" for at in range(10))
    table = read("year   rain\n" + "".join(rows))
    assert cells(table) == {"year": [*range(2000, 2010)], "rain": [at + 0.5 for at in range(10)]}
    assert "lines 9-11" in table.warnings[0].detail


def test_text_that_is_not_unicode_is_shown_as_it_was_read(read):
    russian, japanese = "цена;x\n1;2\n".encode("cp1251"), "日付,気温,売上\n1,2,3\n".encode("cp932")
    [notice] = read(russian).warnings
    assert "'öåíà;x'" in notice.detail and "`encoding`" in notice.detail
    assert not read(russian, encoding="cp1251").warnings
    with pytest.raises(BadInput, match=r"As cp1252 it reads '.+'.*`encoding`"):
        read(japanese)
    assert read(japanese, encoding="cp932").frame.columns == ["日付", "気温", "売上"]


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
