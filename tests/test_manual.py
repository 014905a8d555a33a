"""The manual's examples that no other test runs, and its links."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from examples import make_tables
from scipy.stats import poisson
from tests.forecasting.series import answer, run

ROOT = Path(__file__).parents[1]


def blocks(page, language, heading=""):
    sections = (ROOT / "docs" / page).read_text().split("\n## ")
    text = "".join(each for each in sections if each.startswith(heading))
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture
def do_task(server, tmp_path):
    """Runs the task with this heading, and gives what it prints."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")

    def do(heading):
        script = "".join(blocks("tasks.md", "sh", heading)).replace(":8000", f":{server.port}")
        command = ["bash", "-euo", "pipefail", "-c", f"({script}) | jq --slurp"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path))

    return do


@pytest.mark.parametrize("page, jobs", [("validation.md", 2), ("auto.md", 1)])
def test_the_example_jobs_succeed(server, page, jobs):
    script = "\necho\n".join(blocks(page, "sh")).replace(":8000", f":{server.port}")
    run = subprocess.run(["bash", "-euc", script], cwd=ROOT, capture_output=True, check=True)
    replies = [server.finish(json.loads(line)) for line in run.stdout.splitlines() if line]
    assert [reply["status"] for reply in replies] == ["succeeded"] * jobs


def test_the_tasks_give_what_the_example_tables_were_made_from(server, do_task):
    _, scores, _, house, _, retrained = do_task("House prices")
    _, assay = do_task("A calibration curve")
    *_, forecast = do_task("A seasonal series")

    assert scores["error"] == retrained["live"] < retrained["new"]
    assert house["lower"][0] < 333_000 < house["upper"][0]
    assert {7, 19, 26} <= set(assay["outliers"]) and len(assay["outliers"]) <= 4
    fitted = server.predict("assay", [{"concentration": 7}])["predictions"]
    assert fitted == pytest.approx([make_tables.absorbance(7)], abs=0.005)
    expected = make_tables.expected_visitors(np.array([120, 126]))
    assert forecast["predictions"] == pytest.approx(expected, rel=0.04)


def test_the_pricing_task_finds_the_rates_that_the_claims_were_drawn_from(do_task, tmp_path):
    _, scores, quotes = do_task("Pricing insurance")

    weak, strong, longer = quotes["predictions"]
    expected = make_tables.claims_a_year(np.array(45), np.array([80, 160]), np.array(True))
    assert [weak, strong] == pytest.approx(expected, rel=0.15)
    assert longer == pytest.approx(3 * strong) and scores["deviance"] < 1.2
    book = pl.read_csv(tmp_path / "book.csv", schema_overrides={"policy": pl.String})
    assert book["policy"].equals(make_tables.policies()["policy"])
    assert (book["claims"] <= book["quantile_0.9"]).mean() == pytest.approx(0.9, abs=0.02)


def test_the_planning_task_finds_the_demand_that_the_sales_were_drawn_from(do_task, tmp_path):
    _, errors, worst, moved_on = do_task("Planning demand")

    assert errors["model"] < errors["last_year"] / 2 and worst["series"].keys() == {"store"}
    orders = pl.read_csv(tmp_path / "orders.csv", try_parse_dates=True)
    orders = orders.join(make_tables.expected_sales(170), on=["store", "week"])
    assert len(orders) == 5 * 8
    chance_to_meet_demand = poisson.cdf(orders["quantile_0.95"], orders["units"]).mean()
    # One draw's forecasts err together. The next test averages over draws.
    assert 0.9 < chance_to_meet_demand < 0.99
    assert (orders["prediction"] / orders["units"] - 1).abs().mean() < 0.05
    assert (moved_on["store"], moved_on["week"]) == ("harbour", "2026-01-05")
    assert (tmp_path / "harbour.png").read_bytes().startswith(b"\x89PNG")


def test_the_example_regressor_works_as_one_more_entry():
    script = f"""{blocks("architecture.md", "python")[0]}
from fitline.learning.regressors import REGRESSORS
REGRESSORS[BayesianRidge.name] = BayesianRidge
from tests.learning.jobs import numbers, run
print(run(numbers(50, 2, noise=0.01), regressor="bayesian_ridge").summary.metrics.cv.r2)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT)) > 0.8


def test_every_link_leads_to_a_file():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"


def test_the_planned_stock_meets_demand_as_often_as_its_quantile_says():
    options = {"time": "week", "series": ["store"], "horizon": 8, "known": ["promotion"]}
    typed, chances = pl.col("week").cast(pl.Datetime("us")), []
    future = make_tables.expected_sales(make_tables.SALES_WEEKS + 8).with_columns(typed)
    future = future.filter(pl.col("week").rank("dense", descending=True) <= 8)
    for seed in range(6):
        model = run(make_tables.sales(seed).with_columns(typed), target="units", forecast=options)
        stock = answer(model, future, None, [0.95]).quantiles[0.95]
        chances.append(poisson.cdf(stock, future["units"]).mean())
    assert np.mean(chances) == pytest.approx(0.95, abs=0.02)
