import subprocess
import sys

CHECK_A_JOB = """
import sys
import polars as pl
import fitline.api.app
from fitline.learning.plan import plan_training
from fitline.learning.request import TrainingRequest
from fitline.tables.columns import Column
from fitline.tables.table import Table

frame = pl.DataFrame({"x": [float(x) for x in range(50)], "y": [x % 7 + 1.0 for x in range(50)]})
table = Table(frame, [Column(name, "number") for name in "xy"])
for request in ({}, {"compare": "all"}):
    plan_training(TrainingRequest(target="y", **request), table)
print(*sys.modules)
"""


def test_the_api_checks_a_job_without_the_libraries_that_fit():
    loaded = set(subprocess.check_output([sys.executable, "-c", CHECK_A_JOB], text=True).split())
    assert "fitline.inference.predictor" in loaded
    assert not loaded & {"sklearn", "lightgbm", "xgboost", "optuna"}
