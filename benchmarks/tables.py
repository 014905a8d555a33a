"""Generated tables of awkward shapes."""

import numpy as np
import polars as pl

from benchmarks.harness import noisy_table


def positive_table(rows: int, columns: int = 8) -> pl.DataFrame:
    """Numbers that the trend curves can take the logarithm of."""
    return noisy_table(rows, columns).with_columns(pl.all() + 40)


def mixed_table(rows: int, seed: int = 0) -> pl.DataFrame:
    """30 columns: numbers (a few missing), counts, categories of 3 to 50,000 levels, and a date."""
    random = np.random.default_rng(seed)
    table = noisy_table(rows, 19, seed).with_columns(pl.all().round(4))
    effect = np.zeros(rows)
    columns = {f"n{index}": random.poisson(5 * index + 1, rows) for index in range(3)}
    for levels in (3, 8, 15, 300, min(50_000, rows // 20 + 2)):
        codes = random.integers(levels, size=rows)
        effect += random.normal(0, 0.5, levels)[codes]
        columns[f"c{len(columns)}"] = pl.Series([f"level {n}" for n in range(levels)]).gather(codes)
    days = np.sort(random.integers(3000, size=rows))
    return table.with_columns(
        **columns,
        flag=random.random(rows) < 0.3,
        day=(np.datetime64("2015-01-01") + days).astype("datetime64[us]"),
        x5=pl.when(pl.col("x6") < 1.5).then("x5"),
        y=(pl.col("y") + effect + np.sin(days / 58.13) + 50).round(4),
    )


def half_empty(table: pl.DataFrame) -> pl.DataFrame:
    random = np.random.default_rng(1)
    return table.with_columns(
        pl.when(pl.Series(random.random(len(table)) < 0.5)).then(name).alias(name)
        for name in table.drop("y").columns
    )


def many_levels(rows: int, levels: int) -> pl.DataFrame:
    random = np.random.default_rng(2)
    codes = random.integers(levels, size=rows)
    return noisy_table(rows, 4).with_columns(
        shop=pl.Series(codes).cast(pl.String) + " High Street",
        y=pl.col("y") + pl.Series(random.normal(0, 2, levels)[codes]),
    )
