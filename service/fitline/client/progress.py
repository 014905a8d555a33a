"""A job's progress bar, where someone can see one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fitline.client.notices import Json


@contextmanager
def progress_bar(label: str | None) -> Iterator[Callable[[Json], None]]:
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    is_seen = label is not None and (console.is_terminal or console.is_jupyter)
    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not is_seen) as bar:
        task = bar.add_task("", total=None)
        yield lambda job: bar.update(
            task,
            description=f"Number {job['queue_position']} in the queue"
            if job.get("queue_position")
            else label,
            completed=job["progress"]["done"],
            total=job["progress"]["total"] or None,
        )
