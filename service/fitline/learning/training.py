"""Run a planned job from its first fit to its finished models."""

import pkgutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module

from fitline import learning
from fitline.errors import BadInput, Notice
from fitline.learning.events import Outcome, Progress, Trained
from fitline.learning.final.refit import Selected, refit
from fitline.learning.plan import Plan
from fitline.learning.results import CUT_SHORT, Candidate, Failure
from fitline.learning.selection.candidates import CVResult
from fitline.learning.selection.parallel import limit_threads
from fitline.learning.selection.search import Search

_MODULES = (
    "sklearn.dummy",
    "sklearn.ensemble",
    "sklearn.linear_model",
    "optuna",
)


def warm_up() -> None:
    """Import the libraries and load the compiled loops, so that a job need not wait for them."""
    for name in _MODULES:
        import_module(name)
    for module in pkgutil.walk_packages(learning.__path__, f"{learning.__name__}."):
        import_module(module.name)
    limit_threads(1)


def train(
    plan: Plan,
    *,
    saved: Sequence[Candidate] = (),
    deadline: float | None = None,
    cores: int,
) -> Iterator[Progress | Outcome]:
    """Report progress, and end with the final outcome.

    `saved` candidates are not scored again. A fit cannot be interrupted, so under a `deadline`
    (on the monotonic clock) each better model is handed over at once, and a caller that stops
    this process keeps the last outcome.
    """
    # A library's warning is for its programmer. What a user needs comes back as a notice.
    warnings.filterwarnings("ignore", module="sklearn|lightgbm|xgboost|scipy|optuna")
    limit_threads(cores)
    if plan.comparison is not None:
        plan.comparison.predictions  # noqa: B018  A baseline that fails does so before any fit.
    # A candidate that halving dropped early has no score on all the rows.
    scored = {each.key: each for each in saved if each.loss is not None or each.error}
    if plan.request.is_auto:
        from fitline.learning.auto.run import AutoRun

        yield from AutoRun(plan, cores, scored, deadline).events()
    else:
        yield from _search_and_refit(plan, cores, scored, deadline)


def _search_and_refit(
    plan: Plan, cores: int, saved: Mapping[str, Candidate], deadline: float | None
) -> Iterator[Progress | Outcome]:
    search = Search(plan.search_spaces, plan.data, cores, saved, deadline)
    refitted: dict[CVResult, Trained | Failure] = {}

    def refit_new_winners() -> bool:
        nonlocal refitted
        winners = search.ranked()
        new = [winner for winner in winners if winner not in refitted]
        selections = [Selected.alone(winner, plan.data) for winner in new]
        refitted |= zip(new, refit(selections, plan, cores), strict=True)
        refitted = {winner: refitted[winner] for winner in winners}
        return bool(new)

    for progress in search.run():
        yield progress
        if deadline is not None and progress.candidates and refit_new_winners():
            outcome = _outcome(list(refitted.values()), search, plan, final=False)
            if outcome.models:
                yield outcome
    refit_new_winners()
    outcome = _outcome(list(refitted.values()), search, plan, final=True)
    if not outcome.models:
        refits = (each for each in refitted.values() if isinstance(each, Failure))
        first = next(refits, None) or search.failures[0]
        raise BadInput(first.code, first.detail)
    yield outcome


def _outcome(results: list[Trained | Failure], search: Search, plan: Plan, final: bool) -> Outcome:
    models = [each for each in results if isinstance(each, Trained)]
    failures = search.failures + [each for each in results if isinstance(each, Failure)]
    notices = [*(models[0].summary.warnings if models else plan.warnings), *plan.unsuited]
    if failures:
        detail = f"{len(failures)} of the candidates failed. The first: {failures[0].detail}"
        notices.append(Notice(code="candidates_failed", detail=detail))
    if search.is_cut_short:
        notices.append(CUT_SHORT)
    return Outcome(models, notices, final)
