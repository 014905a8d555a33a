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


def test_a_delete_that_is_sent_twice_takes_one_version(server, refused, train, name):
    train(), train()
    for moving in (name, f"{name}@latest"):
        code = refused(server.http.delete(f"/models/{moving}"), 422, f"{name}:2")
        assert code == "version_required"
    assert [server.http.delete(f"/models/{name}:2").status_code for _ in range(2)] == [204, 404]
    assert server.get(f"/models/{name}")["version"] == 1


def test_a_name_keeps_its_target_while_it_has_versions(server, refused, houses, train, name):
    train()
    other = {"dataset": houses, "target": "area", "regressor": "linear", "name": name}
    code = refused(server.http.post("/jobs", json=other), 409, "'price'", "'area'")
    assert code == "target_changed"
    respelt = server.upload("x,Price\n" + "".join(f"{x},{x * x}\n" for x in range(20)))
    assert server.train(respelt, "Price", regressor="linear", name=name)["version"] == 2
    for version_ in (1, 2):
        server.http.delete(f"/models/{name}:{version_}")
    assert server.train(**other)["version"] == 3


def test_a_version_that_needs_more_columns_warns_and_takes_an_alias_only_by_force(
    server, refused, houses, train, name
):
    def said(reply):
        return [each["detail"] for each in reply["warnings"] if each["code"] == "needs_new_columns"]

    def move(version_, alias="production", **query):
        return server.http.put(f"/models/{name}:{version_}/aliases/{alias}", params=query)

    train(features=["area", "age"])
    move(1).raise_for_status()
    wider = train(features=["area", "rooms"])
    [warning] = said(wider)
    assert "'rooms'" in warning and "'area'" not in warning
    assert said(server.get(f"/jobs/{wider['job']}")) == [warning]
    assert not said(train(features=["area"]))

    assert refused(move(2), 409, "'rooms'", "force=true") == "needs_new_columns"
    assert server.get(f"/models/{name}")["version"] == 1
    assert move(2, "staging").is_success
    assert move(2, force=True).is_success and move(3).is_success
    rollback = f"/models/{name}/aliases/production/rollback"
    refused(server.http.post(rollback), 409, "'rooms'")
    assert server.http.post(f"{rollback}?force=true").json()["version"] == 2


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
