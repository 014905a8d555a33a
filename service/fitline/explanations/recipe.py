"""A stored blend, fitted again on other rows with the same members and weights."""

import math
from dataclasses import replace
from functools import partial

from fitline.explanations.learning_curve import Recipe
from fitline.inference.compiled import Ints
from fitline.inference.component import Component
from fitline.learning.auto.members import Member, Roster
from fitline.learning.auto.outlook import look_at
from fitline.learning.auto.trials import fit_member
from fitline.learning.data.arrays import Data
from fitline.learning.preprocessing.encoding import encoded_width
from fitline.learning.results import ModelSummary


def blend_recipe(summary: ModelSummary, data: Data) -> Recipe:
    roster, members = Roster(data, look_at(data), seconds=1), []
    for each in summary.members or []:
        factor = each.params.get("bias_factor")
        weight = each.weight * (factor if isinstance(factor, float) else 1)
        members.append((roster.restored(each.regressor, each.params), weight))
    seconds = sum(member.seconds for member, _ in members) / len(data.folds)
    width = max(encoded_width(data, member.encoding) for member, _ in members)
    return Recipe(summary.regressor, partial(_fit, members), seconds, width)


def _fit(
    members: list[tuple[Member, float]], rows: Ints, data: Data, threads: int
) -> list[Component]:
    return [
        replace(fit.component, weight=weight)
        for member, weight in members
        for fit in fit_member(member, rows, math.inf, data, threads)
    ]
