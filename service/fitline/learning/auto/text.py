"""Which words `auto` reads: those of the columns where they lower the cross-validated error."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.errors import Notice, quoted
from fitline.inference.compiled import Floats, Ints
from fitline.learning.data.arrays import Data
from fitline.learning.data.texts import reading_only
from fitline.learning.plan import Plan
from fitline.learning.preprocessing.columns import encoded_width
from fitline.learning.preprocessing.encoding import encode
from fitline.learning.preprocessing.options import SMOOTH, TREES
from fitline.learning.regressors.base import Size
from fitline.learning.regressors.linear.penalised import Ridge
from fitline.learning.regressors.trees.gradient_boosting import GradientBoosting
from fitline.learning.selection.candidates import Batch
from fitline.learning.selection.cross_validation import cross_validate
from fitline.learning.selection.nested import row_losses
from fitline.learning.selection.parallel import run_uneven_tasks

# The trial takes a sample that is worked through in about a tenth of the budget.
_CELLS_A_SECOND, _MIN_FITTED_ROWS = 25_000, 2000
_MAX_BUDGET_SHARE, _MAX_FOLDS = 0.35, 5
# A gain must be beyond chance. Then no useless column is asked for at /predict, and the choice
# does not flatter the scores that follow.
_STANDARD_ERRORS, _MIN_GAIN = 2.0, 0.005
_BOOSTER = GradientBoosting(
    n_estimators=60, learning_rate=0.15, num_leaves=12, colsample_bytree=0.6, max_bin=31
)
_RIDGE = Ridge(alpha=10)


def with_useful_text(plan: Plan, cores: int) -> Plan:
    """The plan without the words that do not help. A text that the user names always stays."""
    data, schema = plan.data, plan.data.schema
    texts = {index for index in schema.texts if schema.features[index].type == "text"}
    named = texts if data.request.features else set()
    if not (tried := [index for index in schema.texts if index not in named]):
        return plan
    kept = _Trial(data, cores).forward_selection(named, tried)
    if not kept and len(texts) + (data.exposure is not None) == len(schema.features):
        kept = texts
    unread = {schema.names[index] for index in schema.texts.keys() - kept}
    warnings = [
        *(
            each
            for each in plan.warnings
            if each.code != "text_cut_short" or each.column not in unread
        ),
        *(_left_out(schema.names[index]) for index in sorted(texts - kept)),
    ]
    return replace(plan, data=reading_only(data, set(schema.names) - unread), warnings=warnings)


def learn_ahead(data: Data, cores: int) -> None:
    """Learn the text of each fold and of the refit now, side by side.

    Candidates then never wait for each other, and their times foretell the refit's.
    """
    if data.schema.texts:
        every = [data.training_rows, *(data.folds.split(at)[0] for at in range(len(data.folds)))]
        tasks = [partial(_learn, rows) for rows in every]
        list(run_uneven_tasks(tasks, data, cores, len(data.schema.sources)))


def _learn(rows: Ints, data: Data, threads: int) -> None:
    encode(data, rows, TREES, threads, served=False)


class _Trial:
    """A small booster and a ridge, averaged, on the job's folds of a sample of its rows."""

    def __init__(self, data: Data, cores: int) -> None:
        budget, per_repeat = data.request.auto_budget_s, data.folds.per_repeat
        cells = len(data.schema.sources) * len(data.schema.texts) ** 0.5 + data.text_cells / 2
        fitted = max(_CELLS_A_SECOND * budget * cores / cells, _MIN_FITTED_ROWS)
        # Words take many rows to learn, so a long table gives up folds before rows.
        count = min(int(np.clip(fitted / len(data.training_rows), 1, _MAX_FOLDS)), per_repeat)
        self._data = data.subsampled(int(fitted / count))
        self._folds = range(self._data.folds.per_repeat)[-count:]
        self._cores, self._until = cores, time.time() + _MAX_BUDGET_SHARE * budget

    def forward_selection(self, start: set[int], tried: list[int]) -> set[int]:
        """Each text in turn, the wordiest first, is added if it lowers the error."""
        matrix, columns = self._data.matrix, self._data.schema.texts
        kept, losses = start, self._losses(start)
        for index in sorted(tried, key=lambda each: -np.count_nonzero(matrix[:, columns[each]])):
            own = self._losses(kept | {index})
            if _is_lower(own, losses):
                kept, losses = kept | {index}, own
            if time.time() > self._until:
                break
        return kept

    def _losses(self, texts: set[int]) -> Floats:
        """Of each held-out row, where only these features have their words read."""
        data, schema = self._data, self._data.schema
        only = tuple(
            source
            for source, owner in enumerate(schema.source_owners.tolist())
            if owner in texts or (source == owner and schema.features[owner].type != "text")
        )
        smooth = replace(SMOOTH, softens_tails=True)
        batches = []
        for regressor, encoding in (_BOOSTER, TREES), (_RIDGE, smooth):
            size = Size(len(data.training_rows), encoded_width(data, encoding), target_std=1.0)
            seconds = regressor.cost(size) * len(self._folds)
            batches.append(
                Batch([regressor], replace(encoding, only=only), seconds, size, folds=self._folds)
            )
        results = cross_validate(batches if only else [], data, self._cores)
        fitted = [each.predictions for _, done in results for each in done]
        rows = np.flatnonzero(np.isin(data.folds.labels[0], self._folds))
        usable = [each[rows] for each in fitted if each is not None]
        mean = np.full(len(rows), data.target[data.training_rows].mean())
        return row_losses(np.mean(usable, axis=0) if usable else mean, rows, data)


def _is_lower(losses: Floats, others: Floats) -> bool:
    """Chance is judged on the losses' roots, where a few large errors do not drown the rest."""
    gains = np.sqrt(others) - np.sqrt(losses)
    chance = _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    return bool(gains.mean() > chance and losses.mean() < (1 - _MIN_GAIN) * others.mean())


def _left_out(name: str) -> Notice:
    detail = f"{quoted(name)} is left out: its words were not found to lower the error."
    return Notice(
        code="column_left_out", detail=f"{detail} Name it in features to keep it.", column=name
    )
