"""What training hands to its caller as it goes."""

from dataclasses import dataclass, field

from fitline.errors import Notice
from fitline.inference.predictor import Predictor
from fitline.inference.reference_rows import ReferenceRows
from fitline.learning.results import Candidate, ModelSummary


@dataclass(frozen=True, eq=False)
class Trained:
    summary: ModelSummary
    predictor: Predictor
    reference: ReferenceRows


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    candidates: list[Candidate] = field(default_factory=list)
    """Those scored since the last report."""


@dataclass(frozen=True)
class Outcome:
    """The job's models, best first. One that is not `final` stands if time runs out."""

    models: list[Trained]
    warnings: list[Notice]
    final: bool
