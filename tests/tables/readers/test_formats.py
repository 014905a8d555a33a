"""Workbooks, JSON, Parquet, Arrow and compression."""

import gzip
import io
import json
import zipfile
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pytest
import xlsxwriter
import xlwt

from fitline.errors import BadInput
from fitline.tables.read import read_for, read_table

COLUMNS = {
    "day": [datetime(2024, 1, 31), datetime(2024, 2, 1, 10, 30), None],
    "zip": ["00710", "NA", "00710"],
    "x": [0.123456789012345, 1e-12, None],
    "thirds": [1.234, 2.345, 3.456],
    "spelt": ["1,5", "2,5", "n/a"],
    "ok": [True, False, True],
}
EXPECTED = COLUMNS | {"spelt": [1.5, 2.5, None]}
FRAME = pl.DataFrame(COLUMNS)
ROWS = [FRAME.columns, *FRAME.rows()]


def written(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


def xlsx(**sheets):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at + 1, 1, row)
    return file.getvalue()


def xls():
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for at, row in enumerate(ROWS):
        for column, cell in enumerate(row):
            sheet.write(at, column, cell, xlwt.easyxf(num_format_str="0" if column else "D/M/YY"))
    return written(book.save)


def zipped(**files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def as_json(value):
    return json.dumps(value, default=str).encode()


FORMATS = {
    "xlsx": lambda: xlsx(data=ROWS),
    "xlsx after notes": lambda: xlsx(notes=[["Made in", 2024]], data=[["Title"], [], *ROWS]),
    "xls": xls,
    "ods": lambda: written(FRAME.to_pandas().to_excel, engine="odf"),
    "parquet": lambda: written(FRAME.write_parquet),
    "parquet with an index": lambda: written(FRAME.to_pandas().set_axis([5, 2, 9]).to_parquet),
    "arrow": lambda: written(FRAME.write_ipc),
    "arrow from pandas": lambda: written(FRAME.to_pandas().to_feather),
    "arrow stream": lambda: written(FRAME.write_ipc_stream, compression="zstd"),
    "json records": lambda: as_json(FRAME.to_dicts()),
    "json in a wrapper": lambda: as_json({"count": 3, "tags": ["a"], "rows": FRAME.to_dicts()}),
    "json columns": lambda: as_json(COLUMNS),
    "json columns by row": lambda: as_json({k: dict(enumerate(v)) for k, v in COLUMNS.items()}),
    "json rows by number": lambda: as_json(dict(enumerate(FRAME.to_dicts()))),
    "json split": lambda: as_json({"columns": ROWS[0], "data": ROWS[1:]}),
    "json rows": lambda: as_json(ROWS),
    "jsonl": lambda: written(FRAME.write_ndjson),
    "jsonl rows": lambda: b"\n".join(map(as_json, ROWS)),
    "jsonl in UTF-16": lambda: FRAME.write_ndjson().encode("utf-16"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_plain_and_packed(read, read_like, name):
    content = FORMATS[name]()
    for sent in (content, gzip.compress(content), zipped(table=content)):
        table = read(sent)
        assert table.frame.to_dict(as_series=False) == EXPECTED
        assert table.read_as["format"] == name.split()[0]
    assert read_like(table.columns[::-2], content).frame.equals(table.frame[:, ::-2])


@pytest.mark.parametrize(
    "name", ["xlsx", "xls", "parquet", "arrow", "arrow stream", "json records"]
)
def test_a_file_that_is_cut_short_is_refused(read, name):
    content = FORMATS[name]()
    for sent in (content[: len(content) * 2 // 3], gzip.compress(content)[:-20]):
        with pytest.raises(BadInput) as refusal:
            read(sent)
        assert refusal.value.code in ("damaged_file", "invalid_json")


def test_a_page_that_claims_exabytes_does_not_end_the_process():
    with pytest.raises(BadInput, match="damaged"):
        read_table(Path(__file__).with_name("damaged.parquet"))


def test_a_sheet_may_be_named(read):
    book = xlsx(train=[["x"], [1], [2]], test=[["x"], [3], [4], [5]])
    assert "not 'test'" in read(book).warnings[0].detail
    assert read(book, sheet="test").frame["x"].to_list() == [3, 4, 5]
    assert read(book, sheet="1").read_as["sheet"] == "test"
    with pytest.raises(BadInput, match="Did you mean 'test'"):
        read(book, sheet="tset")


def test_json_of_uneven_records(read):
    table = read('[{"a": 1.234, "at": {"x": NaN}}, {"a": "2,5", "at": {"x": 3}, "late": "z"}]')
    assert table.frame.to_dict(as_series=False) == {
        "a": [1.234, 2.5],
        "at.x": [None, 3],
        "late": [None, "z"],
    }


def test_json_types_are_judged_on_every_record(read):
    records = [{"a": 1, "b": None}] * 6_000 + [{"a": "n/a", "b": 0.5}]
    assert read(as_json(records)).frame[[0, -1]].rows() == [(1, None), (None, 0.5)]


@pytest.mark.parametrize("between", ["\n", ",\n  ", "\n// next\n"])
def test_long_json_reads_the_same_in_runs_and_keeps_long_codes(read, between):
    records = [
        {"x": at / 8, "note": "},{" * (at % 2), "in": {"y": at}, "code": 10**20 + at % 7}
        for at in range(6000)
    ]
    for record in records[:5000]:
        record["code"] = 5
    table = read(between.join(map(json.dumps, records)), types={"code": "category"})
    assert table.frame["x"].to_list() == [at / 8 for at in range(6000)]
    assert table.frame["in.y"].to_list() == list(range(6000))
    assert table.frame["code"].to_list() == [str(record["code"]) for record in records]


def test_typed_columns(read):
    frame = pd.DataFrame(
        {
            "zoned": [datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=2)))],
            "day": [date(2024, 1, 1)],
            "money": [Decimal("1.50")],
            "span": [timedelta(minutes=1)],
            "grade": pd.Categorical(["1"]),
            "endless": [float("inf")],
            "list": [[1, 2]],
        }
    )
    midnight = datetime(2024, 1, 1, tzinfo=UTC).replace(tzinfo=None)
    table = read(
        written(pd.concat([frame, frame.assign(endless=1.0)], ignore_index=True).to_parquet)
    )
    assert table.frame.row(0) == (midnight, midnight, 1.5, 60, "1", None)
    assert {notice.column for notice in table.warnings} == {"endless", "list"}


@pytest.mark.parametrize("write", ["to_parquet", "to_feather"])
@pytest.mark.parametrize("minutes", [330, -210, 345])
def test_an_offset_that_is_not_whole_hours(read, read_like, write, minutes):
    noon = datetime(2024, 1, 1, 12)
    local = noon.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    content = written(getattr(pd.DataFrame({"at": [local]}), write))
    table = read(content)
    assert table.frame.item() == read_like(table.columns, content).frame.item() == noon
    assert read_like(table.columns, f"at\n{local.astimezone(UTC)}\n").frame.item() == noon
    assert read(content, types={"at": "category"}).columns[0].type == "category"


def test_a_valid_file_that_cannot_be_read_is_not_called_damaged(read):
    table = pa.table({"x": pa.array([[1]], pa.list_view(pa.int8()))})
    with pytest.raises(BadInput, match="our reader lacks") as refusal:
        read(written(lambda file: pyarrow.feather.write_feather(table, file)))
    assert refusal.value.code == "unsupported_file"


@pytest.mark.parametrize(
    ("shown_as", "days", "kind", "expected"),
    [
        ("h:mm", [0.25, 0.75], "time", [time(6), time(18)]),
        ("[h]:mm:ss", [0.25, 0.75], "duration", [21_600, 64_800]),
        ("[h]:mm", [1.5, 70], "duration", [129_600, 6_048_000]),
        ("h:mm:ss", [0.25, 1.5], "duration", [21_600, 129_600]),
        ("mm:ss.0", [90.5 / 86_400, 0], "duration", [90.5, 0]),
    ],
)
def test_a_workbooks_times_and_durations(read, read_like, shown_as, days, kind, expected):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(2, 1, ["n", "c"])
        sheet.write_column(3, 1, [1, 2])
        sheet.write_column(3, 2, days, book.add_format({"num_format": shown_as}))
    table = read(file.getvalue())
    assert (table.columns[1].type, table.frame["c"].to_list()) == (kind, expected)
    assert read_like(table.columns, file.getvalue()).frame.equals(table.frame)


def test_files_from_the_wild(shared_data):
    wild = shared_data / "wild"
    for entry in json.loads((wild / "index.json").read_text()):
        table, name = read_table(wild / entry["file"]), entry["target"]
        target = table.frame[f"column_{name}" if isinstance(name, int) else name.strip()]
        assert table.frame.shape == (entry["rows"], entry["columns"]), entry["file"]
        entry |= entry.get("with_codes_as_missing", {})
        assert target.count() == entry["target_present"], entry["file"]
        assert target.mean() == pytest.approx(entry["target_mean"], rel=1e-12), entry["file"]
        assert read_for(wild / entry["file"], table.columns).frame.equals(table.frame)
