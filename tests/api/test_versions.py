from importlib.metadata import version

import pytest

pytestmark = pytest.mark.database


@pytest.fixture
def name(request):
    return request.node.name[-40:].strip("_")


@pytest.fixture
def train(server, houses, name):
    return lambda **request: server.train(
        houses, "price", **{"regressor": "linear", "name": name, **request}
    )


def test_retraining_does_not_go_live_once_there_is_a_production_alias(server, train, name):
    def versions():
        refs = (name, f"{name}@latest", f"{name}:1")
        return [server.get(f"/models/{ref}")["version"] for ref in refs]

    train(), train()
    assert versions() == [2, 2, 1]
    move = server.http.put(f"/models/{name}:2/aliases/production").json()
    assert (move["version"], move["previous"]) == (2, None)
    train()
    assert versions() == [2, 3, 1]
    assert server.get(f"/models/{name}@production")["aliases"] == ["production"]


def test_each_rollback_goes_one_step_further_back(server, refused, train, name):
    alias = f"/models/{name}/aliases/production"
    for _ in range(3):
        server.http.put(f"/models/{train()['id']}/aliases/production")
    server.http.put(alias)  # Setting it where it already points is not a further step.
    assert [server.http.post(f"{alias}/rollback").json()["version"] for _ in range(2)] == [2, 1]
    refused(server.http.post(f"{alias}/rollback"), 409, "no earlier version")
    moves = server.get(f"{alias}/history", limit=3)["items"]
    assert [(each["action"], each["previous"], each["version"]) for each in moves] == [
        ("rollback", 2, 1),
        ("rollback", 3, 2),
        ("set", 3, 3),
    ]


def test_a_model_is_deleted_only_without_aliases_and_its_number_is_not_reused(
    server, refused, train, name
):
    model = train()
    server.http.put(f"/models/{name}/aliases/staging")
    refused(server.http.delete(f"/models/{name}:1"), 409, "'staging'")
    assert server.http.delete(f"/models/{name}/aliases/staging").status_code == 204
    assert server.http.delete(f"/models/{name}:1").status_code == 204
    assert not list(server.home.glob(f"files/*/{model['job']}"))
    assert train()["version"] == 2


def test_a_wrong_reference_says_what_there_is(server, refused, train, name, houses_model):
    train()
    server.http.put(f"/models/{name}/aliases/staging")
    refused(server.http.get(f"/models/{name}x"), 404, f"Did you mean '{name}'")
    refused(server.http.get(f"/models/{name}:7"), 404, "It has 1")
    refused(server.http.get(f"/models/{name}@stagin"), 404, "Did you mean 'staging'")
    refused(server.http.put(f"/models/{name}/aliases/latest"), 422, "'latest'")
    refused(server.http.put(f"/models/{houses_model['id']}/aliases/staging"), 409, "no name")


def test_only_the_winner_of_a_comparison_takes_the_name(server, houses, name):
    job = server.run_job(houses, "price", compare=[{"regressor": "linear"}], name=name)
    stored = [server.get(f"/models/{id_}") for id_ in job["models"]]
    assert [(each["regressor"], each["name"]) for each in stored] == [
        ("linear", name),
        ("mean", None),
    ]


def test_a_baseline_is_scored_on_the_same_rows_and_recorded(server, houses, train, name):
    test = {"fraction": 0.3}
    live = train(regressor="mean", test=test, seed=7)
    new = train(test=test, seed=7, baseline=name)
    assert new["metrics"]["baseline"] == pytest.approx(live["metrics"]["test"])
    assert new["metrics"]["test"]["rmse"] < new["metrics"]["baseline"]["rmse"]
    provenance = new["provenance"]
    assert provenance["dataset_sha256"] == server.get(f"/datasets/{houses}")["sha256"]
    assert (provenance["seed"], provenance["request"]["baseline"]) == (7, live["id"])
    assert provenance["versions"]["scikit-learn"] == version("scikit-learn")
    assert server.train(**provenance["request"])["metrics"] == new["metrics"]
