"""What a user would write in place of each call on a trained model, with a pipeline in process."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import joblib
import pandas as pd
import shap
from matplotlib.figure import Figure
from sklearn import inspection, metrics, model_selection
from sklearn.pipeline import make_pipeline

from benchmarks.plain_script import ESTIMATORS, encoder, with_dates_as_numbers

# As many as fitline keeps beside a model for its explanations and pictures.
HELD_OUT_ROWS = 5000


class PlainModel:
    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.x, self.y = self.features(table), table["y"]
        rest, held, rest_y, held_y = model_selection.train_test_split(
            self.x, self.y, random_state=0
        )
        self.pipeline = make_pipeline(encoder(self.x), ESTIMATORS["gradient_boosting"])
        self.pipeline.fit(rest, rest_y)
        self.held, self.held_y = held[:HELD_OUT_ROWS], held_y[:HELD_OUT_ROWS]
        self.errors = self.held_y - self.pipeline.predict(self.held)
        joblib.dump(self.pipeline, saved := io.BytesIO())
        self.saved = saved.getvalue()

    def features(self, table: pd.DataFrame) -> pd.DataFrame:
        dated = table.assign(day=pd.to_datetime(table["day"]).dt.as_unit("us"))
        return with_dates_as_numbers(dated).drop(columns="y", errors="ignore")

    def load(self, table: pd.DataFrame) -> Any:
        return joblib.load(io.BytesIO(self.saved)).predict(self.features(table))

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        values, reach = self.pipeline.predict(self.features(table)), self.errors.abs().quantile(0.9)
        return pd.DataFrame(
            {"prediction": values, "lower": values - reach, "upper": values + reach}
        )

    def explain(self, table: pd.DataFrame) -> Any:
        encoded = self.pipeline[0].transform(self.features(table))
        return shap.TreeExplainer(self.pipeline[-1]).shap_values(encoded)

    def importance(self) -> pd.Series:
        found = inspection.permutation_importance(self.pipeline, self.held, self.held_y)
        return pd.Series(found.importances_mean, self.x.columns)

    def pictures(self) -> dict[str, Callable[[], None]]:
        numbers, errors = self.table.select_dtypes("number"), metrics.PredictionErrorDisplay
        held = self.pipeline, self.held, self.held_y

        def scatter(figure: Figure) -> None:
            for axes, name in zip(figure.subplots(4, 5).flat, numbers, strict=False):
                axes.scatter(numbers[name], numbers["y"], s=2)

        def learning_curve(**where: Any) -> None:
            display = model_selection.LearningCurveDisplay
            with joblib.parallel_config(backend="multiprocessing"):
                display.from_estimator(self.pipeline, self.x, self.y, n_jobs=2, **where)

        def dependence(names: list[str], **where: Any) -> None:
            display = inspection.PartialDependenceDisplay
            display.from_estimator(
                self.pipeline, self.held[:500], names, grid_resolution=60, **where
            )

        on_axes: dict[str, Callable[..., object]] = {
            "correlations": lambda ax: ax.imshow(numbers.corr()),
            "predicted": partial(errors.from_estimator, *held, kind="actual_vs_predicted"),
            "residuals": partial(errors.from_estimator, *held),
            "importance": lambda ax: self.importance().plot.barh(ax=ax),
            "fit": partial(dependence, ["x0"]),
            "dependence": partial(dependence, ["x0", "x1", "x2", "x3"]),
            "learning_curve": learning_curve,
        }
        draws: dict[str, Callable[[Figure], object]] = {
            "histograms": lambda figure: numbers.iloc[:, :20].hist(ax=figure.subplots(4, 5)),
            "scatter": scatter,
            **{name: partial(_on_axes, draw) for name, draw in on_axes.items()},
        }
        return {name: partial(_saved, draw) for name, draw in draws.items()}


def _on_axes(draw: Callable[..., object], figure: Figure) -> None:
    draw(ax=figure.subplots())


def _saved(draw: Callable[[Figure], object]) -> None:
    draw(figure := Figure(figsize=(10, 7)))
    figure.savefig(io.BytesIO(), format="png")
