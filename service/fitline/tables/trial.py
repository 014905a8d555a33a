"""Opening a file in a process of its own first, to learn whether it is safe to open here.

The readers of workbooks and Parquet allocate whatever a file claims to hold. One far-off cell or
one damaged byte can end their process, or keep it busy for good.
"""

import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

MEMORY_BYTES, MEMORY_PER_BYTE = 2**29, 40
CPU_S, BYTES_PER_CPU_S = 3, 2**20


def sheet_shapes(path: Path, size: int) -> list[tuple[int, int]] | None:
    """Each sheet's rows and columns, or None if they cost more than `size` unpacked bytes can."""
    trial = _run("workbook", path, size)
    counts = list(map(int, trial.stdout.split()))
    return None if trial.returncode < 0 else list(zip(counts[::2], counts[1::2], strict=True))


def survives_parquet(path: Path, size: int) -> bool:
    return _run("parquet", path, size).returncode >= 0


def _run(kind: str, path: Path, size: int) -> "subprocess.CompletedProcess[bytes]":
    command = [sys.executable, "-P", "-m", __name__, kind, str(path), str(size)]
    return subprocess.run(command, capture_output=True, check=False)


def _limit(what: int, most: int) -> None:
    # Where this fails, the limit is lower already.
    with suppress(ValueError):
        resource.setrlimit(what, (most, most))


def _try_workbook(path: Path, size: int) -> None:
    import fastexcel

    _limit(resource.RLIMIT_DATA, MEMORY_BYTES + MEMORY_PER_BYTE * size)
    book = fastexcel.read_excel(path.read_bytes())
    for name in book.sheet_names:
        # A sheet that merely fails is reported when it is read for real.
        with suppress(fastexcel.FastExcelError):
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            print(sheet.height, sheet.width)


def _try_parquet(path: Path, size: int) -> None:
    import polars as pl

    for _ in pl.scan_parquet(path, glob=False, hive_partitioning=False).collect_batches():
        pass


if __name__ == "__main__":
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_CPU, CPU_S + int(sys.argv[3]) // BYTES_PER_CPU_S)
    (_try_parquet if sys.argv[1] == "parquet" else _try_workbook)(
        Path(sys.argv[2]), int(sys.argv[3])
    )
