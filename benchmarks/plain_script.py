"""What a user would write instead of a job: read, encode, cross-validate, refit and save.

    python -m benchmarks.plain_script TABLE.parquet < candidates-and-cv.json

Prints a line once its imports are done, and then its seconds and the best cross-validated RMSE.
"""

import json
import sys
import time
import warnings
from typing import Any

import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn import ensemble, linear_model, model_selection, preprocessing
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

LINE = linear_model.LinearRegression()
LOG_TARGET = {"func": np.log, "inverse_func": np.exp}
ESTIMATORS: dict[str, Any] = {
    "linear": LINE,
    "polynomial": make_pipeline(preprocessing.PolynomialFeatures(), LINE),
    "exponential": TransformedTargetRegressor(LINE, **LOG_TARGET),
    "logarithmic": LINE,
    "power": TransformedTargetRegressor(LINE, **LOG_TARGET),
    "ridge": linear_model.Ridge(),
    "lasso": linear_model.Lasso(),
    "elastic_net": linear_model.ElasticNet(),
    "gradient_descent": linear_model.SGDRegressor(),
    "sgd": linear_model.SGDRegressor(),
    "ransac": linear_model.RANSACRegressor(),
    "huber": linear_model.HuberRegressor(),
    "decision_tree": DecisionTreeRegressor(),
    "random_forest": ensemble.RandomForestRegressor(),
    "extra_trees": ensemble.ExtraTreesRegressor(),
    "adaboost": ensemble.AdaBoostRegressor(DecisionTreeRegressor()),
    "gradient_boosting": LGBMRegressor(verbose=-1, n_jobs=1),
    "xgboost": XGBRegressor(n_jobs=1),
    "svr": SVR(),
    "gaussian_process": GaussianProcessRegressor(1.0 * kernels.Matern() + kernels.WhiteKernel()),
    "neural_network": TransformedTargetRegressor(
        MLPRegressor(hidden_layer_sizes=(64, 64), early_stopping=True),
        transformer=preprocessing.StandardScaler(),
    ),
    "knn": KNeighborsRegressor(),
    "mean": DummyRegressor(),
}
SPLITTERS = {
    "kfold": model_selection.KFold(5, shuffle=True, random_state=0),
    "repeated": model_selection.RepeatedKFold(n_repeats=3, random_state=0),
    "loo": model_selection.LeaveOneOut(),
    "group": model_selection.GroupKFold(),
    "time": model_selection.TimeSeriesSplit(),
    "column": model_selection.LeaveOneGroupOut(),
}


def settable(estimator: Any, params: dict[str, Any]) -> dict[str, list[Any]]:
    """Those of a job's parameters that the library's estimator has too, as a point of a grid."""
    names = {name.rpartition("__")[2]: name for name in estimator.get_params()}
    point = {f"model__{names[name]}": [value] for name, value in params.items() if name in names}
    return {"model": [estimator], **point}


def with_dates_as_numbers(table: pd.DataFrame) -> pd.DataFrame:
    dates = {name: table[name].astype("int64") for name in table.select_dtypes("datetime")}
    return table.assign(**dates)


def encoder(table: pd.DataFrame, takes_logs: bool = False) -> ColumnTransformer:
    """A column a level for a small category, and the target's mean for a large one."""
    numbers = list(table.select_dtypes("number"))
    large = [name for name in table.drop(columns=numbers) if table[name].nunique() > 20]
    logs = [preprocessing.FunctionTransformer(np.log)] * takes_logs
    scaled = make_pipeline(SimpleImputer(strategy="median"), *logs, preprocessing.StandardScaler())
    return ColumnTransformer(
        [
            ("numbers", scaled, numbers),
            ("large", preprocessing.TargetEncoder(target_type="continuous"), large),
        ],
        remainder=preprocessing.OneHotEncoder(handle_unknown="ignore"),
        sparse_threshold=0,
    )


def main(path: str, candidates: list[tuple[str, dict[str, Any]]], cv: dict[str, str]) -> None:
    start = time.perf_counter()
    table = with_dates_as_numbers(pd.read_parquet(path))
    target = table.pop("y")
    groups = table.pop(cv["column"]) if cv["method"] in ("group", "column") else None
    encode = encoder(table, takes_logs=candidates[0][0] in ("logarithmic", "power"))
    search = model_selection.GridSearchCV(
        Pipeline([("encode", encode), ("model", LINE)]),
        [settable(ESTIMATORS[name], params) for name, params in candidates],
        scoring="neg_mean_squared_error",
        cv=SPLITTERS[cv["method"]],
        n_jobs=2,
    )
    with joblib.parallel_config(backend="multiprocessing"):
        search.fit(table, target, groups=groups)
    joblib.dump(search.best_estimator_, f"{path}.joblib")
    print(time.perf_counter() - start, np.sqrt(-search.best_score_))


if sys.argv[1:] and __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("imported", flush=True)
    main(sys.argv[1], **json.load(sys.stdin))
