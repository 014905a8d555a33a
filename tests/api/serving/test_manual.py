import re
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_the_examples_run(server, houses, tmp_path):
    server.train(houses, "price", regressor="linear", name="serving-manual")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/predicting.md").read_text(), re.DOTALL)
    script = re.sub(r"(?<!examples/)houses", "serving-manual", "".join(blocks))
    script = script.replace("localhost:8000", server.url).replace("curl ", "curl -sSf ")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, check=True)
    output = pl.read_parquet(tmp_path / "predictions.parquet")
    assert output.columns == ["district", "prediction", "lower", "upper"]
