"""What training hands to its caller as it goes."""

from dataclasses import dataclass, field
from typing import Any

from fitline.errors import Notice
from fitline.inference.predictor import Predictor
from fitline.learning.evidence import Evidence
from fitline.learning.results import Candidate, ModelSummary


@dataclass(frozen=True, eq=False)
class Trained:
    summary: ModelSummary
    predictor: Predictor
    pipeline: Any
    """The same model as a scikit-learn pipeline."""
    evidence: Evidence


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
