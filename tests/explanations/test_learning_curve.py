import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_validate

from fitline.explanations.learning_curve import learning_curve
from fitline.learning.plan import plan_training
from fitline.learning.request import TrainingRequest


def test_the_learning_curve_ends_at_the_cross_validated_error(trained, table_of, mixed):
    frame = mixed.select("size", "noise", "price")
    data = plan_training(TrainingRequest(target="price", regressor="linear"), table_of(frame)).data
    *_, curve = learning_curve(trained(frame, "linear").summary, data, cores=1)
    expected = cross_validate(
        LinearRegression(),
        frame.drop("price").to_numpy(),
        frame["price"].to_numpy(),
        cv=KFold(5, shuffle=True, random_state=0),
        scoring="neg_root_mean_squared_error",
        return_train_score=True,
    )
    first, last = curve.points[0], curve.points[-1]
    assert (first.rows, last.rows) == (5, 96)
    np.testing.assert_allclose(last.held_out, -expected["test_score"])
    np.testing.assert_allclose(last.train, -expected["train_score"])
    assert np.mean(first.train) < np.mean(last.train) < np.mean(first.held_out)
