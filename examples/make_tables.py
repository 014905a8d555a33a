"""Write the example tables. They are invented: each follows a known rule, plus noise."""

from pathlib import Path

import numpy as np
import polars as pl

DISTRICTS = {"centre": 60_000, "harbour": 35_000, "north": 0, "south": -15_000}
STORES = {"airport": 900, "centre": 2400, "harbour": 350, "north": 600, "south": 150}
SALES_WEEKS = 156


def houses(count: int = 300, seed: int = 0) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    area = random.integers(35, 220, count)
    rooms = np.clip(np.round(area / 35 + random.normal(0, 0.8, count)), 1, 8).astype(int)
    age = random.integers(0, 90, count)
    district = random.choice(list(DISTRICTS), count)
    garden = random.random(count) < 0.4
    price = 50_000 + 2_100 * area + 6_000 * rooms - 550 * age + 18_000 * garden
    price = price + [DISTRICTS[name] for name in district] + random.normal(0, 15_000, count)
    columns = {"area": area, "rooms": rooms, "age": age, "district": district, "garden": garden}
    return pl.DataFrame({**columns, "price": price.round(-2).astype(int)})


def absorbance(concentration: np.ndarray) -> np.ndarray:
    return 0.012 + 0.083 * concentration - 0.0011 * concentration**2


def calibration(seed: int = 0) -> pl.DataFrame:
    """Three readings of each standard. Rows 7, 19 and 26 are spoilt."""
    concentration = np.repeat([0, 0.5, 1, 2, 4, 6, 8, 10, 12, 15], 3)
    readings = absorbance(concentration) + np.random.default_rng(seed).normal(0, 0.004, 30)
    readings[[7, 19, 26]] += [0.25, -0.3, 0.35]
    return pl.DataFrame({"concentration": concentration, "absorbance": readings.round(4)})


def expected_visitors(months: np.ndarray) -> np.ndarray:
    """By the month, counted from January 2016."""
    turn = 2 * np.pi * months / 12
    return 1200 * np.exp(0.008 * months - 0.25 * np.cos(turn) + 0.08 * np.cos(2 * turn))


def visitors(count: int = 120, seed: int = 0) -> pl.DataFrame:
    months = np.arange(count)
    counts = expected_visitors(months) * np.random.default_rng(seed).normal(1, 0.025, count)
    names = (np.datetime64("2016-01") + months).astype(str)
    return pl.DataFrame({"month": names, "visitors": counts.round().astype(int)})


def claims_a_year(age: np.ndarray, power: np.ndarray, is_urban: np.ndarray) -> np.ndarray:
    return 0.25 * (1 + 1.5 * np.exp((18 - age) / 8)) * (power / 100) ** 0.8 * 1.5**is_urban


def policies(count: int = 2000, seed: int = 0) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    age, power = random.integers(18, 80, count), 5 * random.integers(10, 41, count)
    is_urban, years = random.random(count) < 0.5, random.uniform(0.2, 5, count).round(1)
    return pl.DataFrame(
        {
            "policy": [f"{number:05}" for number in range(1, count + 1)],
            "driver_age": age,
            "power": power,
            "area": np.where(is_urban, "urban", "rural"),
            "years": years,
            "claims": random.poisson(years * claims_a_year(age, power, is_urban)),
        }
    )


def expected_sales(weeks: int) -> pl.DataFrame:
    """Each store's, by the week from January 2023. A promotion adds two fifths."""
    store, week = np.divmod(np.arange(len(STORES) * weeks), weeks)
    promotion = (5 * week + 3 * store) % 11 < 2
    usual = np.array(list(STORES.values()))[store] * np.exp(0.001 * week)
    season = np.exp(-0.25 * np.cos(2 * np.pi * week / 52.18))
    return pl.DataFrame(
        {
            "store": np.array(list(STORES))[store],
            "week": np.datetime64("2023-01-02") + 7 * week,
            "promotion": promotion,
            "units": usual * season * 1.4**promotion,
        }
    )


def sales(seed: int = 0) -> pl.DataFrame:
    table = expected_sales(SALES_WEEKS)
    return table.with_columns(units=np.random.default_rng(seed).poisson(table["units"]))


def promotions() -> pl.DataFrame:
    """The plan for the nine weeks after the sales."""
    table = expected_sales(SALES_WEEKS + 9).drop("units")
    return table.filter(pl.col("week") > sales()["week"].max())


if __name__ == "__main__":
    for table in (houses, calibration, visitors, policies, sales, promotions):
        table().write_csv(Path(__file__).with_name(f"{table.__name__}.csv"))
