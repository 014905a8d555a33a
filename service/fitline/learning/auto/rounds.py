"""Try several members side by side, within a time that they share."""

import time
from collections.abc import Iterator
from functools import partial

from fitline.learning.auto.members import Member
from fitline.learning.auto.trials import Trial, try_member
from fitline.learning.data.arrays import Data
from fitline.learning.results import Failure
from fitline.learning.selection.fitting import failure_of
from fitline.learning.selection.parallel import lanes_for, run_uneven_tasks

# Some members end early, so each may take a little more than its due.
_OVERBOOKING = 1.15


def try_members(
    members: list[Member], seconds: float, data: Data, cores: int, width: int
) -> Iterator[tuple[Member, Trial | Failure | None]]:
    """Each member's result, or None where its time ran out.

    A member may take the part of the time left that its cost is of the costs left. The splines go
    first, since they are nearly free, and then the longest.
    """
    until, lanes = time.time() + seconds, min(lanes_for(data, cores, width), len(members))
    members = sorted(members, key=lambda member: (member.family != "splines", -member.seconds))
    tasks = []
    for index, member in enumerate(members):
        running = sum(each.seconds for each in members[max(index - lanes + 1, 0) : index])
        left = sum(each.seconds for each in members[index:]) + running / 2
        share = 1.0 if member.family == "splines" else _OVERBOOKING * lanes * member.seconds / left
        tasks.append(partial(_try_in_time, member, min(share, 1), until))
    return zip(members, run_uneven_tasks(tasks, data, cores, width), strict=True)


def _try_in_time(
    member: Member, share: float, until: float, data: Data, threads: int
) -> Trial | Failure | None:
    if (now := time.time()) >= until:
        return None
    try:
        return try_member(member, now + share * (until - now), until, data, threads)
    except Exception as error:
        return failure_of(error, member.regressor.name)
