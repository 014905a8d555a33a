import html
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

HOUSES = Path(__file__).parents[2] / "examples" / "houses.csv"


def headline_of(reply):
    return html.unescape(re.search(r'class="headline">(.*?)<', reply.text)[1])


def figures_in(sentence):
    return [float(each.replace(",", "")) for each in re.findall(r"\d[\d,]*\.?\d*", sentence)]


def test_the_report_opens_with_the_out_of_fold_errors_and_needs_nothing_else(server, houses_model):
    houses = pl.read_csv(HOUSES)
    x, y = houses.drop("price").to_dummies("district").to_numpy(), houses["price"].to_numpy()
    folds = KFold(5, shuffle=True, random_state=0)
    errors = np.abs(y - cross_val_predict(LinearRegression(), x, y, cv=folds))

    report = server.http.get(f"/models/{houses_model['id']}/report")

    expected = [errors.mean(), np.quantile(errors, 0.9, method="inverted_cdf")]
    assert figures_in(headline_of(report)) == pytest.approx(expected, rel=0.005)
    addresses = re.findall(r'(?:src|href)="(.{5})', report.text)
    assert len(addresses) >= 4
    assert set(addresses) == {"data:"}


def test_the_headline_does_not_hide_a_worse_forecast(server):
    days = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 7, 1), eager=True)
    series = pl.DataFrame({"day": days, "sales": np.arange(len(days)) ** 1.5})
    model = server.train(server.upload(series), "sales", regressor="decision_tree")

    headline = headline_of(server.http.get(f"/ui/models/{model['id']}"))

    errors = [model["metrics"][kind]["mae"] for kind in ("cv", "forward")]
    assert figures_in(headline) == pytest.approx(errors, rel=0.005)


def test_a_quantile_model_is_judged_by_its_own_loss(server, houses):
    asked = {"objective": "quantile", "quantile": 0.9, "monotone": {"area": "increasing"}}
    model = server.train(houses, "price", regressor="linear", **asked)

    page = server.http.get(f"/ui/models/{model['id']}")

    level, percent = figures_in(headline_of(page))
    assert level == 0.9 and percent == pytest.approx(90, abs=4)
    assert "Pinball" in page.text and "increasing in <bdi>area" in page.text


def test_the_training_form_becomes_the_apis_request(server, houses):
    form = {"target": "price", "regressor": "ridge", "validation": "group", "column": "district"}
    form |= {"folds": "2", "test_percent": "25", "exclude": ["age", "price"], "metric": "mae"}

    reply = server.http.post(f"/ui/datasets/{houses}/train", data=form | {"name": ""})

    job = server.finish(server.get(reply.headers["location"].removeprefix("/ui")))
    request = job["request"]
    assert (job["status"], request["exclude"], request["name"]) == ("succeeded", ["age"], None)
    assert [request["cv"][key] for key in ("method", "column", "folds")] == ["group", "district", 2]
    assert (request["test"]["fraction"], request["metric"]) == (0.25, "mae")
    assert "Test RMSE" in server.http.get(reply.headers["location"]).text


def test_the_offered_name_never_adds_a_version_to_another_tables_model(server):
    def offered(dataset):
        return re.search(
            r'name="name" value="(.*?)"', server.http.get(f"/ui/datasets/{dataset}").text
        )[1]

    first, second = (server.upload(HOUSES, name="Café Sales") for _ in range(2))
    server.train(first, "price", regressor="mean", name=offered(first))

    assert offered(first) == "cafe-sales"
    assert offered(second).startswith("cafe-sales-")


def test_a_tiny_table_predicts_without_an_interval_that_it_cannot_give(server):
    dataset = server.upload("x,y\n1,51\n2,58\n4,63\n7,69\n8,75\n9,74\n")
    address = f"/ui/models/{server.train(dataset, 'y', regressor='ridge')['id']}"

    assert '"interval"' not in html.unescape(
        re.search('id="curl".*?</pre>', server.http.get(address).text, re.S)[0]
    )
    assert "<output>" in server.http.post(address, data={"f0": "3"}).text


def test_a_wide_table_and_many_levels_make_small_pages(server):
    random = np.random.default_rng(0)
    wide = server.upload(pl.DataFrame(random.normal(size=(5, 2000))))
    codes = pl.Series([f"code {n}" for n in range(5000)] * 2, dtype=pl.Categorical)
    many = server.upload(pl.DataFrame({"code": codes, "y": random.normal(size=10_000)}))
    model = server.train(many, "y", regressor="mean", features=["code"])

    assert server.http.get(f"/ui/datasets/{wide}").text.count('aria-label="Type of') == 100
    found = server.http.get(f"/ui/datasets/{wide}", params={"find": "_1999"}).text
    assert re.findall('aria-label="Type of (.*?)"', found) == ["column_1999"]
    assert server.http.get(f"/ui/models/{model['id']}").text.count("<option") < 250


@pytest.mark.parametrize(
    ("path", "form", "status", "words"),
    [
        ("/ui/models/nothing-such", None, 404, "no model named"),
        ("/ui/jobs/job_1", None, 404, "no job"),
        ("/ui/datasets?cursor=x", None, 422, "cursor"),
        ("/ui/datasets/{dataset}/train", {"target": "district"}, 422, "district"),
        ("/ui/datasets/{dataset}/train", {"target": "price", "test_percent": "x"}, 422, "percent"),
        ("/ui/models/{model}", {"f0": "large"}, 422, "large"),
        ("/ui/models/{model}/aliases", {"alias": "<b>"}, 422, "&lt;b&gt;"),
    ],
)
def test_a_problem_is_a_page_with_the_services_words(
    server, houses, houses_model, path, form, status, words
):
    path = path.format(dataset=houses, model=houses_model["id"])

    reply = server.http.request("POST" if form else "GET", path, data=form)

    assert (reply.status_code, reply.headers["content-type"][:9]) == (status, "text/html")
    assert words in re.search(r'role="alert">(.*?)</p>', reply.text)[1]


def test_an_alias_moves_to_a_version_with_new_columns_only_when_forced(server, houses):
    request = {"regressor": "linear", "name": "pages-forced"}
    old, new = (
        server.train(houses, "price", features=each, **request)["id"]
        for each in (["area"], ["age"])
    )
    form = {"alias": "production"}
    assert server.http.post(f"/ui/models/{old}/aliases", data=form).status_code == 303
    assert 'name="force"' in server.http.get(f"/ui/models/{new}").text
    assert server.http.post(f"/ui/models/{new}/aliases", data=form).status_code == 409
    server.http.post(f"/ui/models/{new}/aliases", data=form | {"force": "true"})
    assert server.get("/models/pages-forced")["id"] == new


def test_pages_show_a_parameter_that_is_a_list(server, houses):
    asked = {"regressor": "neural_network", "params": {"hidden_layer_sizes": [4, 3]}}
    model = server.train(houses, "price", cv={"folds": 2}, **asked)

    for path in (f"/ui/models/{model['id']}", f"/ui/jobs/{model['job']}"):
        assert "hidden_layer_sizes=[4, 3]" in server.http.get(path).text
