import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern

from fitline.inference.forms.kernel_functions import decay, matern


def test_the_fast_exponential_is_exact():
    values = np.concatenate([np.linspace(0, 300, 5001), np.logspace(-20, 0, 100)])
    assert decay(values) == pytest.approx(np.exp(-values), rel=1e-13, abs=0)


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5])
def test_matern_is_scikit_learns(nu):
    distances = np.linspace(0, 50, 501)
    expected = Matern(nu=nu)([[0]], distances[:, None])[0]
    assert matern(distances**2, nu) == pytest.approx(expected, rel=1e-12, abs=0)
