"""Past a limit, a file is refused before it is unpacked or laid out in memory."""

import gzip
import io
import json
import tempfile
import zipfile

import polars as pl
import pytest
import xlsxwriter
import xlwt

from fitline.errors import TooLarge
from fitline.tables.limits import Limits

SMALL = Limits(upload_bytes=100_000, columns=50, cell_length=100, json_nesting=3)
ZEROS = pl.DataFrame({"x": [0.0] * 100_000})
LONG_TEXT = pl.DataFrame({"x": [f"{row:090}" for row in range(2_000)]})
ONE_LONG_TEXT = pl.select(x=pl.repeat("a" * 90, 2_000))
WIDE = pl.DataFrame({f"c{at}": [1] for at in range(51)})


def written(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


def far_cell():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2])
        sheet.write(1_048_575, 5_000, "stray")
    return file.getvalue()


def false_dimensions():
    (book := xlwt.Workbook()).add_sheet("a").write(0, 0, 1)
    record = b"\x00\x02\x0e\x00\x00\x00\x00\x00"
    return written(book.save).replace(record + b"\x01\x00\x00\x00", record + b"\xff" * 4)


def repeated_cells():
    book = zipfile.ZipFile(io.BytesIO(written(WIDE[:, :1].to_pandas().to_excel, engine="odf")))
    repeats = b'<table:table-row table:number-rows-repeated="500000"><table:table-cell'
    repeats += b' table:number-columns-repeated="100" office:value="1"/></table:table-row>'
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in book.namelist():
            content = book.read(name).replace(b"</table:table>", repeats + b"</table:table>")
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("code", "make"),
    [
        ("file_too_large", lambda: "x\n" + "1\n" * 50_000),
        ("file_too_large", lambda: gzip.compress(b"1\n" * 1_000_000)),
        ("file_too_large", lambda: written(ZEROS.head(5_000).write_excel)),
        ("file_too_large", lambda: written(ZEROS.write_parquet)),
        ("file_too_large", lambda: written(LONG_TEXT.write_parquet)),
        ("file_too_large", lambda: written(LONG_TEXT.write_ipc, compression="zstd")),
        ("file_too_large", lambda: written(LONG_TEXT.write_ipc_stream, compression="lz4")),
        ("file_too_large", lambda: written(ONE_LONG_TEXT.write_parquet)),
        ("file_too_large", lambda: written(ONE_LONG_TEXT.cast(pl.Categorical).write_ipc)),
        ("too_many_columns", WIDE.write_csv),
        ("too_many_columns", WIDE.write_json),
        ("too_many_columns", lambda: written(WIDE.write_parquet)),
        ("too_many_columns", lambda: written(WIDE.write_ipc)),
        ("too_many_columns", lambda: written(WIDE.write_excel)),
        ("too_many_columns", lambda: "a,b\n" + "1,2\n" * 300 + "," * 90_000),
        ("cell_too_long", lambda: "a,b\n1," + "x" * 101),
        ("cell_too_long", lambda: "a,b\n1," + "x" * 90_000),
        ("cell_too_long", lambda: json.dumps([{"a": "x" * 101}])),
        ("cell_too_long", lambda: json.dumps([{"x" * 101: 1}])),
        ("json_too_deep", lambda: "[" * 50_000),
        ("json_too_deep", lambda: '[{"a": {"b": {"c": {"d": 1}}}}]'),
        ("json_too_deep", lambda: '[{"a": [[[[1]]]]}]'),
    ],
)
def test_limits(read, tmp_path, monkeypatch, code, make):
    content = make()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(TooLarge) as refusal:
        read(content, SMALL)
    assert refusal.value.code == code
    assert [path.name for path in tmp_path.iterdir()] == ["upload"]


@pytest.mark.parametrize(
    "make",
    [
        far_cell,
        repeated_cells,
        false_dimensions,
        lambda: gzip.compress(b"x\n" + b"1\n" * 15_000_000, 1),
        lambda: gzip.compress(b"[" + b"[1]," * 5_000_000 + b"[1]]", 1),
        lambda: written(pl.select(x=pl.repeat(True, 15_000_000)).write_parquet),
        lambda: written(pl.select(x=pl.repeat(True, 15_000_000)).write_ipc, compression="zstd"),
        lambda: ",".join(f"c{at}" for at in range(5_000)) + "\n1,2" * 100_000,
        lambda: json.dumps([{f"c{at}": 1 for at in range(9_000)}] + [{}] * 100_000),
    ],
)
def test_a_small_file_cannot_describe_a_vast_table(read, make):
    with pytest.raises(TooLarge) as refusal:
        read(make())
    assert refusal.value.code == "too_many_cells"


TALL = pl.DataFrame({"x": range(2_000), "y": 1})


@pytest.mark.parametrize(
    "make",
    [
        TALL.write_csv,
        lambda: TALL.write_csv(separator=" "),
        lambda: gzip.compress(TALL.write_csv().encode()),
        TALL.write_json,
        TALL.write_ndjson,
        lambda: json.dumps(TALL.rows()),
        lambda: json.dumps(TALL.to_dict(as_series=False)),
        lambda: written(TALL.write_parquet),
        lambda: written(TALL.write_ipc),
        lambda: written(TALL.write_ipc_stream, compression="zstd"),
        lambda: written(TALL.write_excel),
    ],
)
def test_rows_and_cells_are_limited_in_every_format(read, make):
    for limits, what in ((Limits(rows=1_999), "1,999 rows"), (Limits(cells=3_999), "3,999 cells")):
        with pytest.raises(TooLarge, match=what):
            read(make(), limits)
    assert read(make(), Limits(rows=2_001, cells=4_002)).frame.shape == TALL.shape


def test_a_file_at_the_limits_is_read(read):
    text = WIDE.drop("c0").with_columns(c1=pl.lit("é" * 100)).write_csv()
    assert read(text, SMALL).frame.shape == (1, 50)
