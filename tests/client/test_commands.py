import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from benchmarks.harness import FITLINE, wait_until
from typer.testing import CliRunner

from fitline.cli import app

HOUSES = str(Path(__file__).parents[2] / "examples" / "houses.csv")


@pytest.fixture
def run(server):
    return lambda *args: CliRunner().invoke(app, [*map(str, args), "--url", server.url])


def test_train_prints_a_leaderboard_best_first(run):
    result = run("train", HOUSES, "--target", "price", "--compare", "mean,linear", "--name", "cmd")

    assert result.exit_code == 0
    assert [line.split()[0] for line in result.stdout.splitlines()[1:3]] == ["linear", "mean"]
    assert "fitline predict cmd:1 FILE" in result.stdout


def test_options_reach_the_job(run):
    options = "--regressor ridge --param alpha=7 --folds 3 --test 0.25 --exclude age --seed 4"
    more = "--type rooms:category --read delimiter=, --set scale=robust --json"

    model = json.loads(
        run("train", HOUSES, "--target", "price", *f"{options} {more}".split()).stdout
    )

    request = model["provenance"]["request"]
    assert (request["params"], request["scale"], request["seed"]) == ({"alpha": 7}, "robust", 4)
    assert (len(model["metrics"]["folds"]), request["test"]["fraction"]) == (3, 0.25)
    types = {feature["name"]: feature["type"] for feature in model["features"]}
    assert (types["rooms"], "age" in types) == ("category", False)
    assert model["leaderboard"][0]["regressor"] == "ridge"


def test_predictions_are_printed_beside_their_ids(run, houses_model, tmp_path):
    text = "id,area,rooms,age,district,garden\n007,120,4,15,west end,true\n=2,80,2,3,north,no\n"
    (path := tmp_path / "new.csv").write_text(text)

    result = run("predict", houses_model["id"], path, "--keep", "id", "--quantile", 0.8)

    header, *rows = (line.split(",") for line in result.stdout.splitlines())
    assert header == ["id", "prediction", "quantile_0.8"]
    assert [row[0] for row in rows] == ["007", "'=2"]
    assert "Warning: Training never saw 'west end'" in result.stderr


def test_missing_values_and_bounds_reach_the_service(run, server, tmp_path):
    rows = [f"{x},{2 * x}" for x in range(30)] + ["14,7777", "15,-5"]
    (path := tmp_path / "line.csv").write_text("\n".join(["x,y", *rows]))
    options = "--target y --regressor linear --missing 7777 --missing -5 --bounds ,50 --json"

    model = json.loads(run("train", path, *options.split()).stdout)

    assert (model["metrics"]["cv"]["rows"], model["bounds"]) == (30, [None, 50])
    predictions = server.predict(model["id"], [{"x": 10}, {"x": 29}])["predictions"]
    assert predictions == pytest.approx([20, 50])
    assert run("train", path, "--target", "y", "--bounds", "3").exit_code == 2


def test_an_alias_moves_to_a_version_with_more_columns_only_by_force(run, server, houses):
    for features in (["area"], ["area", "age"]):
        server.train(houses, "price", regressor="linear", features=features, name="cmd-alias")

    assert run("alias", "cmd-alias:1", "production").exit_code == 0
    refusal = run("alias", "cmd-alias:2", "production")
    forced = run("alias", "cmd-alias:2", "production", "--force")

    assert refusal.exit_code == 1 and "add --force" in refusal.stderr
    assert forced.stdout == "cmd-alias@production is version 2.\n"


def test_a_run_that_is_repeated_under_its_key_stores_nothing_more(run, server):
    options = ["--regressor", "linear", "--idempotency-key", "cmd-clé", "--json"]

    first, again = (run("train", HOUSES, "--target", "price", *options) for _ in range(2))
    other = run("train", HOUSES, "--target", "area", *options)

    assert first.stdout == again.stdout
    assert other.exit_code == 1 and "another request" in other.stderr
    assert server.get(f"/datasets/{json.loads(first.stdout)['dataset']}")["rows"] == 300


def test_predict_prints_the_services_figures_in_full(run, server, houses_model):
    expected = server.predict(houses_model["id"], pl.read_csv(HOUSES).to_dicts(), interval=0.9)

    table = run("predict", houses_model["id"], HOUSES, "--interval", "0.9").stdout
    reply = run("predict", houses_model["id"], HOUSES, "--interval", "0.9", "--json").stdout

    assert json.loads(reply) == expected
    assert pl.read_csv(io.StringIO(table)).to_dict(as_series=False) == {
        "prediction": expected["predictions"],
        "lower": expected["lower"],
        "upper": expected["upper"],
    }


def test_a_failure_is_one_line_on_standard_error(run):
    result = run("train", HOUSES, "--target", "prize", "--json")

    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.count("\n") == 1
    assert "Did you mean 'price'?" in result.stderr


def test_names_are_neither_markup_nor_escapes(run, tmp_path):
    names = ["[/bold]:smile:", "\x1b[2Jwipe\x9b", "[red]same"]
    columns = [[1, 5, 2, 8, 3, 9, 4, 7], [2, 1, 7, 3, 3, 8, 1, 6], [1] * 8]
    frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
    frame.with_columns(y=pl.nth(0) + 2 * pl.nth(1)).write_parquet(path := tmp_path / "odd.parquet")

    result = run("train", path, "--target", "y", "--regressor", "linear")

    assert names[0] in result.stdout
    assert "wipe" in result.stdout
    assert names[2] in result.stderr
    assert not {"\x1b", "\x9b"} & set(result.output)


def test_ctrl_c_cancels_the_job(server):
    slow = "--regressor random_forest --param n_estimators=2000 --folds 100 --name interrupted"
    command = [*FITLINE, "train", HOUSES, "--target", "price", "--url", server.url, *slow.split()]

    def job():
        newest = server.get("/jobs", limit=1)["items"]
        return newest and newest[0]["request"].get("name") == "interrupted" and newest[0]

    def take_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, preexec_fn=take_interrupts) as process:
        wait_until(lambda: job() and f'/jobs/{job()["id"]}"' in server.log_path.read_text())
        process.send_signal(signal.SIGINT)

    assert process.returncode != 0
    assert job()["status"] == "cancelled"


def test_help_imports_nothing_heavy():
    code = "import sys, fitline.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"httpx", "numpy", "polars", "pydantic", "rich.table"} & set(loaded)


def test_a_list_is_printed_as_it_is_given(run):
    options = "--regressor neural_network --param hidden_layer_sizes=[4,3] --folds 2"

    result = run("train", HOUSES, "--target", "price", *options.split())

    assert "hidden_layer_sizes=[4,3]" in result.stdout
