"""A constructed feature: the sum, difference, product or ratio of two features."""

from dataclasses import dataclass

from fitline.inference.compiled import Floats
from fitline.inference.encoder import Operator, combine_columns
from fitline.inference.schema import Schema


@dataclass(frozen=True)
class Pair:
    left: int
    right: int
    operator: Operator
    setting: float = 0.0

    def values(self, sources: Floats) -> Floats:
        left, right = sources[:, self.left].copy(), sources[:, self.right].copy()
        return combine_columns(int(self.operator), left, right, self.setting)

    def name(self, schema: Schema) -> str:
        sign = {Operator.PRODUCT: "*", Operator.RATIO: "/"}.get(self.operator)
        sign = sign or ("+" if self.setting > 0 else "-")
        return f"{schema.names[self.left]} {sign} {schema.names[self.right]}"
