"""Imported by the process that children are forked from, so that each is born warm.

Running it compiles every hot loop. Nothing here may compute: threads do not survive a fork.
"""

import pkgutil
from importlib import import_module

from fitline.errors import Problem
from fitline.worker.machine import check_openmp, lasting_objects

try:
    check_openmp()
except Problem as problem:
    raise SystemExit(problem.detail) from None

with lasting_objects():
    from fitline.worker import child, rehearsal, tasks  # noqa: F401
    from fitline.worker.tasks import train

    for _task in pkgutil.iter_modules(tasks.__path__):
        import_module(f"{tasks.__name__}.{_task.name}")
    train.warm_up()

if __name__ == "__main__":
    import_module("fitline.api.serving.json_outline")
