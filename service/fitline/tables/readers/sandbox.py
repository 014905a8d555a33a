"""Opening a file in a process of its own first, to learn whether it is safe to open here.

The readers of workbooks, Parquet and Arrow allocate whatever a file claims to hold. One far-off
cell or one damaged byte can end their process, or keep it busy for good.
"""

import json
import os
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from fitline.errors import TooLarge
from fitline.tables.limits import FREE_MEMORY_BYTES, Limits

CPU_S, BYTES_PER_CPU_S = 3, 2**20
# Starting takes longer than reading a small file, so a process that has grown little is kept.
MAX_BYTES_TO_STAY = 2**24
# The stacks of a large machine's threads would count as memory.
_ENVIRONMENT = {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}

_idle: dict[str, list["Popen[str]"]] = defaultdict(list)


def shapes(kind: str, path: Path, size: int, limits: Limits) -> list[list[int]]:
    """The rows and columns of each sheet or batch, given the time that `size` bytes deserve."""
    memory = min(limits.memory_bytes, FREE_MEMORY_BYTES + 4 * limits.upload_bytes)
    process = _take_process(kind)
    assert process.stdin and process.stdout
    print(json.dumps([str(path.resolve()), size, memory]), file=process.stdin, flush=True)
    answer = process.stdout.readline()
    if answer and size <= MAX_BYTES_TO_STAY and not _idle[kind]:
        _idle[kind].append(process)
    else:
        process.kill()
        process.communicate()
    if not answer and kind == "parquet":
        raise ValueError("its pages cannot be decoded")
    if not answer:
        detail = "The file is damaged, or spans far more cells than its size allows. Remove any"
        raise TooLarge("too_many_cells", f"{detail} stray cells, or save the table as CSV.")
    return list(json.loads(answer))


def _take_process(kind: str) -> "Popen[str]":
    with suppress(IndexError):
        if (process := _idle[kind].pop()).poll() is None:
            return process
    command, environment = [sys.executable, "-P", "-m", __name__, kind], os.environ | _ENVIRONMENT
    return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True, env=environment)


def _limit(what: int, maximum: int) -> None:
    # Where this fails, the limit is lower already.
    with suppress(ValueError):
        resource.setrlimit(what, (maximum, resource.getrlimit(what)[1]))


def _read(kind: str, path: Path) -> Iterator[tuple[int, int]]:
    if kind != "workbook":
        from fitline.tables.readers.columnar import scan

        yield from (batch.shape for batch in scan(kind, path).collect_batches())
        return
    import fastexcel

    book = fastexcel.read_excel(path.read_bytes())
    for name in book.sheet_names:
        with suppress(fastexcel.FastExcelError):
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            yield sheet.height, sheet.width


def _serve(kind: str) -> None:
    """Answer a line for a line, until the service ends and so closes the pipe."""
    _limit(resource.RLIMIT_CORE, 0)
    for name, size, memory in map(json.loads, sys.stdin):
        _limit(resource.RLIMIT_CPU, int(time.process_time()) + 1 + CPU_S + size // BYTES_PER_CPU_S)
        _limit(resource.RLIMIT_DATA, memory)
        found: list[tuple[int, int]] = []
        # A file that merely fails is reported when it is read for real. Rust's panics are not
        # Exceptions.
        with suppress(BaseException):
            found += _read(kind, Path(name))
        print(json.dumps(found), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
