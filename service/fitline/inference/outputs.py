"""What a caller may ask for beside the predictions: quantiles, and columns of its own."""

from collections.abc import Collection, Iterable
from typing import Annotated

from pydantic import Field

from fitline.errors import BadInput, TooLarge, quoted

# Every percentile.
MAX_QUANTILES = 99
# Rows times quantiles. An Arrow reply and a batch hold them all, at 8 bytes each.
MAX_QUANTILE_VALUES = 50_000_000

Quantile = Annotated[float, Field(gt=0, lt=1)]
QUANTILES = Field(
    max_length=MAX_QUANTILES,
    fail_fast=True,
    description="Add the value that the truth should stay under with each of these probabilities.",
)


def check_quantile_count(rows: int, quantiles: Collection[float]) -> None:
    if rows * len(quantiles) > MAX_QUANTILE_VALUES:
        raise TooLarge(
            "too_many_quantiles",
            f"{len(quantiles)} quantiles of {rows:,} rows are more than the limit of "
            f"{MAX_QUANTILE_VALUES:,} values. Ask for fewer quantiles, or fewer rows at a time.",
        )


def check_kept(kept: Iterable[str], outputs: Collection[str]) -> None:
    for name in kept:
        if name in outputs:
            detail = f"keep: the output has a {quoted(name)} of its own."
            raise BadInput("duplicate_column", f"{detail} Rename that column, or keep only others.")
