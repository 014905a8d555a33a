import numpy as np
from tests.learning.jobs import encoded_for, numbers
from xgboost import XGBRegressor

from fitline.learning.regressors.trees.xgboost import XGBoost


def test_penalties_are_in_the_target_s_units():
    params = {"n_estimators": 3, "max_depth": 3, "gamma": 20, "reg_alpha": 15, "reg_lambda": 40}
    regressor = XGBoost(**params, min_child_weight=30)
    columns = numbers(200, 4) | {"w": np.random.default_rng(1).uniform(0.2, 5, 200)}
    encoded = encoded_for(regressor, columns, weights="w")
    X_test = np.random.default_rng(2).normal(size=(50, 4))
    oracle = XGBRegressor(**regressor.given, n_jobs=1)
    oracle.fit(encoded.x, encoded.target.inverse(encoded.y), sample_weight=encoded.weights)
    ours = encoded.target.inverse(regressor.form(regressor.fit(encoded)).predict(X_test))
    np.testing.assert_allclose(ours, oracle.predict(X_test), atol=1e-4)
