"""What a user would write instead of a job: read, encode, cross-validate, refit and save.

    python -m benchmarks.plain_script TABLE.parquet < candidates-and-cv.json

Prints its seconds, without the imports, and the best cross-validated RMSE.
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
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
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
    "adaboost": ensemble.AdaBoostRegressor(),
    "gradient_boosting": LGBMRegressor(verbose=-1, n_jobs=1),
    "xgboost": XGBRegressor(n_jobs=1),
    "svr": SVR(),
    "gaussian_process": GaussianProcessRegressor(1.0 * kernels.Matern() + kernels.WhiteKernel()),
    "neural_network": MLPRegressor((64, 64)),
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


def main(path: str, candidates: list[tuple[str, dict[str, Any]]], cv: dict[str, str]) -> None:
    start = time.perf_counter()
    table = pd.read_parquet(path)
    groups = table.pop(cv["column"]) if cv["method"] in ("group", "column") else None
    for name in table.select_dtypes(["datetime", "bool"]):
        table[name] = table[name].astype("int64")
    numbers = make_pipeline(SimpleImputer(strategy="median"), preprocessing.StandardScaler())
    levels = preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=50)
    encode = ColumnTransformer(
        [("numbers", numbers, make_column_selector(dtype_include="number"))],
        remainder=levels,
        sparse_threshold=0,
    )
    search = model_selection.GridSearchCV(
        Pipeline([("encode", encode), ("model", LINE)]),
        [settable(ESTIMATORS[name], params) for name, params in candidates if name in ESTIMATORS],
        scoring="neg_mean_squared_error",
        cv=SPLITTERS[cv["method"]],
        n_jobs=2,
    )
    with joblib.parallel_config(backend="multiprocessing"):
        search.fit(table.drop(columns="y"), table["y"], groups=groups)
    joblib.dump(search.best_estimator_, f"{path}.joblib")
    print(time.perf_counter() - start, np.sqrt(-search.best_score_))


if sys.argv[1:] and __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1], **json.load(sys.stdin))
