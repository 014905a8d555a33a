"""Opening a workbook in a process of its own first, to learn whether it is safe to open here.

The reader allocates whatever a sheet claims to span. One far-off cell or one damaged byte can end
its process, or keep it busy for good.
"""

import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import fastexcel

MEMORY_BYTES, MEMORY_PER_BYTE = 2**29, 40
CPU_S, BYTES_PER_CPU_S = 3, 2**20


def sheet_shapes(path: Path, size: int) -> list[tuple[int, int]] | None:
    """Each sheet's rows and columns, or None if they cost more than `size` unpacked bytes can."""
    command = [sys.executable, "-P", "-m", __name__, str(path), str(size)]
    trial = subprocess.run(command, capture_output=True, check=False)
    counts = list(map(int, trial.stdout.split()))
    return None if trial.returncode < 0 else list(zip(counts[::2], counts[1::2], strict=True))


def _print_shapes(path: Path, size: int) -> None:
    for limit, most in (
        (resource.RLIMIT_DATA, MEMORY_BYTES + MEMORY_PER_BYTE * size),
        (resource.RLIMIT_CPU, CPU_S + size // BYTES_PER_CPU_S),
        (resource.RLIMIT_CORE, 0),
    ):
        # Where this fails, the limit is lower already.
        with suppress(ValueError):
            resource.setrlimit(limit, (most, most))
    book = fastexcel.read_excel(path.read_bytes())
    for name in book.sheet_names:
        # A sheet that merely fails is reported when it is read for real.
        with suppress(fastexcel.FastExcelError):
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            print(sheet.height, sheet.width)


if __name__ == "__main__":
    _print_shapes(Path(sys.argv[1]), int(sys.argv[2]))
