"""The few shapes that every fitted regressor takes once it is plain arrays."""

from fitline.inference.forms.dense import Dense
from fitline.inference.forms.forecaster import Forecaster
from fitline.inference.forms.kernels import KernelSum
from fitline.inference.forms.linear import Linear, Polynomial
from fitline.inference.forms.local import LocalKernel
from fitline.inference.forms.neighbours import Neighbours
from fitline.inference.forms.trees import Trees

Form = Linear | Polynomial | Trees | KernelSum | LocalKernel | Neighbours | Dense | Forecaster

__all__ = [
    "Dense",
    "Forecaster",
    "Form",
    "KernelSum",
    "Linear",
    "LocalKernel",
    "Neighbours",
    "Polynomial",
    "Trees",
]
