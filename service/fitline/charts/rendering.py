"""Turn a chart into a file's bytes.

Matplotlib holds the interpreter's lock while it draws, and its settings are global. So it runs
in a process of its own, which starts with the first picture and ends when it has been idle.
"""

import os
import signal
import threading
import time
from functools import lru_cache

from fitline.charts.chart import Chart, Format

IDLE_S = 600
MAX_CACHED_PICTURES = 32
MEDIA_TYPES: dict[Format, str] = {
    "svg": "image/svg+xml",
    "png": "image/png",
    "json": "application/json",
}


def render(chart: Chart, format: Format) -> bytes:
    """Blocks until the picture is drawn, so call it off the event loop."""
    numbers = chart.model_dump_json()
    return numbers.encode() if format == "json" else _rendered(numbers, format)


@lru_cache(maxsize=MAX_CACHED_PICTURES)
def _rendered(numbers: str, format: Format) -> bytes:
    from joblib.externals.loky import get_reusable_executor

    executor = get_reusable_executor(
        max_workers=1,
        timeout=IDLE_S,
        initializer=_set_up_process,
        initargs=(os.getpid(),),
        env={"OPENBLAS_NUM_THREADS": "1"},
    )
    picture: bytes = executor.submit(_draw, numbers, format).result()
    return picture


def _draw(numbers: str, format: Format) -> bytes:
    from fitline.charts.drawing.figure import draw

    return draw(Chart.model_validate_json(numbers), format)


def _set_up_process(parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
