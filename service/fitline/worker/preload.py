"""Imported by the process that children are forked from, so that each is born warm.

Nothing here may compute: a pool of threads does not survive a fork.
"""

from fitline.worker import child  # noqa: F401
from fitline.worker.tasks.train import warm_up

warm_up()
