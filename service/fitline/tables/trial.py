"""Opening a file in a process of its own first, to learn whether it is safe to open here.

The readers of workbooks and Parquet allocate whatever a file claims to hold. One far-off cell or
one damaged byte can end their process, or keep it busy for good.
"""

import json
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

MEMORY_BYTES, MEMORY_PER_BYTE = 2**29, 40
CPU_S, BYTES_PER_CPU_S = 3, 2**20
# Starting takes longer than trying a small file, so a process that has grown little waits for more.
MOST_BYTES_TO_STAY = 2**24

_idle: dict[str, list["subprocess.Popen[str]"]] = {"workbook": [], "parquet": []}


def sheet_shapes(path: Path, size: int) -> list[list[int]] | None:
    """Each sheet's rows and columns, or None if they cost more than `size` unpacked bytes can."""
    shapes: list[list[int]] | None = _try("workbook", path, size)
    return shapes


def survives_parquet(path: Path, size: int) -> bool:
    return _try("parquet", path, size) is not None


def _try(kind: str, path: Path, size: int) -> Any:
    """The trial's answer, or None where the file has ended its process."""
    process = _take_process(kind)
    assert process.stdin and process.stdout
    print(json.dumps([str(path.resolve()), size]), file=process.stdin, flush=True)
    answer = process.stdout.readline()
    if answer and size <= MOST_BYTES_TO_STAY and not _idle[kind]:
        _idle[kind].append(process)
    else:
        process.kill()
        process.communicate()
    return json.loads(answer or "null")


def _take_process(kind: str) -> "subprocess.Popen[str]":
    with suppress(IndexError):
        if (process := _idle[kind].pop()).poll() is None:
            return process
    command, pipe = [sys.executable, "-P", "-m", __name__, kind], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)


def _limit(what: int, most: int) -> None:
    # Where this fails, the limit is lower already.
    with suppress(ValueError):
        resource.setrlimit(what, (most, resource.getrlimit(what)[1]))


def _try_workbook(path: Path, size: int, shapes: list[tuple[int, int]]) -> None:
    import fastexcel

    _limit(resource.RLIMIT_DATA, MEMORY_BYTES + MEMORY_PER_BYTE * size)
    book = fastexcel.read_excel(path.read_bytes())
    for name in book.sheet_names:
        with suppress(fastexcel.FastExcelError):
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            shapes.append((sheet.height, sheet.width))


def _try_parquet(path: Path) -> None:
    import polars as pl

    for _ in pl.scan_parquet(path, glob=False, hive_partitioning=False).collect_batches():
        pass


def _serve(kind: str) -> None:
    """Answer a line for a line, until the service ends and so closes the pipe."""
    _limit(resource.RLIMIT_CORE, 0)
    for name, size in map(json.loads, sys.stdin):
        _limit(resource.RLIMIT_CPU, int(time.process_time()) + 1 + CPU_S + size // BYTES_PER_CPU_S)
        shapes: list[tuple[int, int]] = []
        # A file that merely fails is reported when it is read for real. Rust's panics are not
        # Exceptions.
        with suppress(BaseException):
            if kind == "parquet":
                _try_parquet(Path(name))
            else:
                _try_workbook(Path(name), size, shapes)
        print(json.dumps(shapes), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
