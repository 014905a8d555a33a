"""A stored model, as its pictures and explanations see it."""

from dataclasses import dataclass
from functools import cached_property

from fitline.charts.formatting import shortened
from fitline.explanations.importance import Importance, importance
from fitline.inference.predictor import Predictor
from fitline.inference.reference_rows import ReferenceRows
from fitline.inference.schema import Feature
from fitline.inference.series.backtests import SeriesErrors, series_errors, worst_first
from fitline.inference.series.predictor import ForecastPredictor
from fitline.learning.results import ModelSummary


@dataclass(frozen=True, eq=False)
class ModelView:
    summary: ModelSummary
    predictor: Predictor
    reference: ReferenceRows

    @cached_property
    def importance(self) -> Importance:
        return importance(self.predictor, self.reference)

    @property
    def target(self) -> str:
        return shortened(self.summary.target)

    def worst_series(self, count: int) -> list[SeriesErrors]:
        """Empty, unless it forecasts."""
        if not isinstance(self.predictor, ForecastPredictor):
            return []
        return [series_errors(self.predictor, each) for each in worst_first(self.predictor)[:count]]

    def leading_features(self) -> list[Feature]:
        """The most important first."""
        features = {feature.name: feature for feature in self.predictor.schema.features}
        if len(features) == 1:
            return list(features.values())
        return [features[item.feature] for item in self.importance.items]


def is_discrete(feature: Feature) -> bool:
    return feature.type in ("category", "text", "boolean")
