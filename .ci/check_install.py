"""The whole job on an installed fitline that can write only in the home that it is given."""

import os
import sys
from pathlib import Path

import polars as pl
from benchmarks.harness import Server

import fitline

CHECKOUT = Path(__file__).resolve().parents[1]
HOUSE = {"area": 120, "rooms": 4, "age": 20, "district": "north", "garden": True}

assert not Path(fitline.__file__).is_relative_to(CHECKOUT / "service")
for folder in (Path(fitline.__file__).parent, Path.home(), "/tmp"):
    assert os.statvfs(folder).f_flag & os.ST_RDONLY, f"{folder} can be written"
os.chdir("/")
with Server(Path(sys.argv[1])) as server:
    dataset = server.upload(pl.read_csv(CHECKOUT / "examples" / "houses.csv"))
    specs = [{"regressor": "linear"}, {"regressor": "gradient_boosting"}]
    model = server.train(dataset, "price", compare=specs)["id"]
    [price] = server.predict(model, [HOUSE])["predictions"]
    assert abs(price - 333_000) < 10_000, price
    batch = server.http.post(f"/models/{model}/batches?wait=60", json={"dataset": dataset}).json()
    of_model = [f"/models/{model}/{path}" for path in ("report", "download", "plots/residuals.png")]
    for path in ("/", "/docs", f"/jobs/{batch['id']}/output", *of_model):
        server.http.get(path, follow_redirects=True).raise_for_status()
    assert not server.logged("process_died")
print("The installed service trains and predicts on a read-only root.")
