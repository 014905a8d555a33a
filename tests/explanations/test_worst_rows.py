import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

from fitline.explanations.worst_rows import worst_rows


def test_worst_rows_are_out_of_fold(trained, mixed):
    frame = mixed.select("size", "price")
    view = trained(frame, "linear")
    folds = KFold(2, shuffle=True, random_state=0)
    x, y = frame[["size"]].to_numpy(), frame["price"].to_numpy()
    errors = y - cross_val_predict(LinearRegression(), x, y, cv=folds)
    worst = worst_rows(view.predictor.schema, view.reference, 3)
    assert [each.row for each in worst] == np.argsort(-np.abs(errors))[:3].tolist()
    assert worst[0].error == pytest.approx(errors[worst[0].row])
    assert worst[0].values == {"size": frame["size"][worst[0].row]}
