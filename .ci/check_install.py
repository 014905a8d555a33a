"""The whole job on an installed fitline: upload, train, predict, and the files that it ships."""

import os
import tempfile
from pathlib import Path

from benchmarks.harness import running_server

import fitline

CHECKOUT = Path(__file__).resolve().parents[1]
HOUSE = {"area": 120, "rooms": 4, "age": 20, "district": "north", "garden": True}

assert not Path(fitline.__file__).is_relative_to(CHECKOUT / "service")
with tempfile.TemporaryDirectory() as elsewhere:
    os.chdir(elsewhere)
    with running_server() as server:
        dataset = server.upload(CHECKOUT / "examples" / "houses.csv")
        contenders = [{"regressor": "linear"}, {"regressor": "gradient_boosting"}]
        model = server.train(dataset, "price", compare=contenders)["id"]
        [price] = server.predict(model, [HOUSE])["predictions"]
        assert abs(price - 333_000) < 10_000, price
        for path in ("/", "/docs", f"/models/{model}/report", f"/models/{model}/download"):
            server.http.get(path, follow_redirects=True).raise_for_status()
print("The installed service trains and predicts.")
