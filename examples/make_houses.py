"""Write houses.csv: 300 invented house sales whose prices follow a known rule, plus noise."""

from pathlib import Path

import numpy as np
import polars as pl

DISTRICTS = {"centre": 60_000, "harbour": 35_000, "north": 0, "south": -15_000}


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


if __name__ == "__main__":
    houses().write_csv(Path(__file__).with_name("houses.csv"))
