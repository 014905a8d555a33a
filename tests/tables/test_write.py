import io

import polars as pl

from fitline.tables.write import write_csv


def test_written_csv_holds_no_formula():
    frame = pl.DataFrame({"=sum(A1)": ["=1+1", "@x", " +cmd", "-2", "a-b"], "^n$": [-1.5] * 5})
    write_csv(frame, file := io.BytesIO())
    lines = file.getvalue().decode().splitlines()
    assert lines == [
        "'=sum(A1),^n$",
        *(f"{c},-1.5" for c in ("'=1+1", "'@x", "' +cmd", "-2", "a-b")),
    ]
