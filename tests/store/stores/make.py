"""Keep a store of today's formats: `python -m tests.store.stores.make NAME`.

Add one whenever the tables or a stored file's format change, and never change an old one.
"""

import json
import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
from benchmarks.harness import running_server
from examples.make_tables import houses

# Between them, these use every form of model, and every kind of column and interval.
MODELS = {
    "linear": {"regressor": "linear"},
    "polynomial": {"regressor": "polynomial", "params": {"degree": 2}, "features": ["area", "age"]},
    "logged": {"regressor": "ridge", "params": {}, "transforms": {"price": "log", "area": "sqrt"}},
    "forest": {"regressor": "random_forest", "params": {"n_estimators": 3, "max_depth": 3}},
    "adaboost": {"regressor": "adaboost", "params": {"n_estimators": 3}},
    "boosting": {"regressor": "gradient_boosting", "params": {"n_estimators": 5}},
    "svr": {"regressor": "svr", "params": {}},
    "process": {"regressor": "gaussian_process", "params": {}},
    "knn": {"regressor": "knn", "params": {"n_neighbors": 3}},
    "network": {"regressor": "neural_network", "params": {"hidden_layer_sizes": [4]}},
    "bounded": {"regressor": "ridge", "params": {}, "bounds": [150_000, 400_000]},
    "entities": {"regressor": "knn", "params": {"n_neighbors": 3}, "features": ["street", "area"]},
    "auto": {"regressor": "auto", "time_budget_s": 3, "features": ["area", "district"]},
}


def every_kind_of_column():
    draw, row = np.random.default_rng(0), np.arange(60)
    days = pl.Series(np.datetime64("2024-01-01") + draw.integers(0, 700, 60))
    local = days.cast(pl.Datetime).dt.offset_by("9h").dt.replace_time_zone("Europe/Berlin")
    return houses(60).with_columns(
        price=pl.col("price") + draw.normal(0, 50_000, 20).round().repeat(3),
        street=pl.Series([f"street {each}" for each in row // 3]),
        sold=days.dt.strftime("%d.%m.%Y"),
        listed=local.shuffle(0).dt.strftime("%FT%T%:z"),
        viewing=pl.Series([f"{hour}:30" for hour in draw.integers(10, 20, 60)]),
        duration=pl.Series([f"0:{minutes}:00" for minutes in draw.integers(10, 60, 60)]),
        noise=np.where(row % 15 == 5, -999, draw.integers(30, 70, 60)),
    )


def main(name):
    table = every_kind_of_column()
    rows = table.drop("price").head(2).to_dicts()
    rows.append(rows[0] | {"age": None, "district": "unseen", "street": "unseen", "noise": -999})
    with running_server() as server:
        dataset = server.upload(table.write_csv())
        for model, request in MODELS.items():
            server.train(dataset, "price", name=model, **request)
        server.http.put("/models/linear/aliases/production").raise_for_status()
        answers = {model: server.predict(model, rows, interval=0.5) for model in MODELS}
        expected = server.home / "expected.json"
        expected.write_text(json.dumps({"rows": rows, "answers": answers}))
        with closing(sqlite3.connect(server.home / "fitline.db")) as database:
            database.execute("DELETE FROM workers")
            database.commit()
            database.execute(f"VACUUM INTO '{server.home}/copy.db'")
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "w:xz") as archive:
            archive.add(server.home / "copy.db", "fitline.db")
            archive.add(server.home / "files", "files")
            archive.add(expected, expected.name)


if __name__ == "__main__":
    main(sys.argv[1])
