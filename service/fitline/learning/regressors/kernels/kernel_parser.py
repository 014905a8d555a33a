"""Read a Gaussian-process kernel such as `constant * rbf + periodic(periodicity=1)`.

The text is parsed into a syntax tree, of which only names, numbers, sums, products and calls with
literal arguments are understood. It is never evaluated.
"""

import ast
from dataclasses import dataclass
from typing import Any

from fitline.errors import quoted, suggest

# Each product and base kernel costs a matrix of rows by rows in every step of the fit.
MAX_PRODUCTS = 12
MAX_BASE_KERNELS = 24

# Each kernel's arguments, in scikit-learn's order.
ARGUMENTS = {
    "constant": ("constant_value",),
    "white": ("noise_level",),
    "linear": ("sigma_0", "column"),
    "rbf": ("length_scale", "column"),
    "matern": ("length_scale", "nu", "column"),
    "rational_quadratic": ("length_scale", "alpha", "column"),
    "periodic": ("length_scale", "periodicity", "column"),
}


@dataclass(frozen=True, eq=False)
class BaseKernel:
    """One named kernel. One outside a bracket is shared by the products that it enters."""

    name: str
    arguments: dict[str, Any]


def parse_kernel(text: str) -> list[list[BaseKernel]]:
    """The kernel as a sum of products. Raises ValueError with the reason."""
    try:
        products = _products(ast.parse(text.strip(), mode="eval").body, depth=0)
    except (SyntaxError, RecursionError, MemoryError, UnicodeError):
        raise ValueError("write a sum of products, such as 'constant * rbf + white'") from None
    for product in products:
        names = {base.name for base in product}
        if "white" in names and names - {"white", "constant"}:
            raise ValueError("white can be multiplied by a constant only")
    if all(any(base.name == "white" for base in product) for product in products):
        raise ValueError("white alone is only noise; add a kernel such as rbf")
    return products


def _products(node: ast.expr, depth: int) -> list[list[BaseKernel]]:
    if depth > MAX_BASE_KERNELS:
        raise ValueError(f"a kernel has at most {MAX_BASE_KERNELS} base kernels")
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Mult)):
        return [[_base_kernel(node)]]
    left, right = _products(node.left, depth + 1), _products(node.right, depth + 1)
    products = (
        left + right if isinstance(node.op, ast.Add) else [a + b for a in left for b in right]
    )
    if (
        len(products) > MAX_PRODUCTS
        or len({p for each in products for p in each}) > MAX_BASE_KERNELS
    ):
        raise ValueError(
            f"a kernel has at most {MAX_PRODUCTS} terms and {MAX_BASE_KERNELS} base kernels"
        )
    return products


def _base_kernel(node: ast.expr) -> BaseKernel:
    if isinstance(node, ast.Constant):
        return BaseKernel("constant", {"constant_value": _positive("a factor", node)})
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    if not isinstance(call.func, ast.Name):
        raise ValueError("only kernel names, numbers, + and * are understood")
    name = call.func.id
    if name not in ARGUMENTS:
        raise ValueError(f"there is no kernel {quoted(name)}. {suggest(name, ARGUMENTS)}")
    known = ARGUMENTS[name]
    if len(call.args) > len(known):
        raise ValueError(f"{name} takes only {', '.join(known)}")
    given = dict(zip(known, call.args, strict=False)) | {str(k.arg): k.value for k in call.keywords}
    for key in given.keys() - set(known):
        raise ValueError(f"{name} has no argument {quoted(key)}. {suggest(key, known)}")
    return BaseKernel(name, {key: _argument(name, key, value) for key, value in given.items()})


def _argument(name: str, key: str, node: ast.expr) -> Any:
    if key == "column":
        return _column(node)
    if key == "length_scale" and name != "periodic":
        if isinstance(node, ast.List | ast.Tuple):
            return [_positive(key, each) for each in node.elts]
        if isinstance(node, ast.Dict):
            return {
                _column(k): _positive(key, v) for k, v in zip(node.keys, node.values, strict=True)
            }
    value = _positive(key, node)
    if key == "nu" and value not in (0.5, 1.5, 2.5):
        raise ValueError("nu is 0.5, 1.5 or 2.5")
    return value


def _column(node: ast.expr | None) -> str:
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    raise ValueError("a column is a name, in quotes where it has spaces or signs")


def _positive(key: str, node: ast.expr) -> float:
    value = node.value if isinstance(node, ast.Constant) else None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 1e-100 < value < 1e100:
        raise ValueError(f"{key} must be a positive number")
    return float(value)
