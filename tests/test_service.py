"""The HTTP API."""

import json
import shutil
import threading
from contextlib import closing, suppress
from unittest import SkipTest

import httpx2
import polars as pl
import pytest
import schemathesis
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable

import matinee
from matinee.service import guard, retraining
from matinee.service.app import create_app
from matinee.service.store import Change, Store, default_url
from tests import worlds
from tests.servers import eventually, serving


@pytest.fixture(scope="module")
def trained(auto, tmp_path_factory):
    auto.save(path := tmp_path_factory.mktemp("trained"))
    return path


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "model")


def opened(folder, **options):
    return TestClient(create_app(folder, **options), base_url="http://localhost")


@pytest.fixture
def client(folder):
    with opened(folder) as running:
        yield running


def listed(client, user, **query):
    return [card["item"] for card in client.get(f"v1/users/{user}/recommendations", params=query).json()["items"]]


def send(client, *events):
    rows = [dict(zip(("user", "item", "rating"), event, strict=False)) for event in events]
    assert client.post("v1/events", json=rows).json() == {"accepted": len(rows)}


def genres(items):
    return {worlds.genre_of(item) for item in items}


def test_a_list_is_the_librarys(client, auto):
    page, own = client.get("v1/users/7/recommendations").json(), auto.recommend(7)
    for key in ("item", "title", "match", "reason"):
        assert [card[key] for card in page["items"]] == own[key].to_list()
    assert page["request_id"] != client.get("v1/users/7/recommendations").json()["request_id"]
    assert page["model_version"] == client.get("v1/model").json()["version"]


def test_an_event_shapes_the_next_list_on_every_worker(client, folder):
    with opened(folder) as other:
        top = listed(other, 0)[0]
        assert other.get("v1/users/a%2Fb/recommendations").json()["newcomer"]
        send(client, (0, top, 5), ("a/b", 45, 5))
        assert top not in listed(other, 0)
        assert genres(listed(other, "a%2Fb", n=3)) == {2}


def test_new_and_withdrawn_items_reach_cached_lists(client):
    top = listed(client, 2)[0]
    assert client.delete(f"v1/items/{top}").status_code == 204
    film = {"title": "The Cellar", "genres": ["Horror"], "plot": "ghost curse midnight", "year": 1953}
    assert client.put("v1/items/new", json=film).status_code == 204
    found = listed(client, 2)
    assert (len(found), top in found, "new" in found) == (10, False, True)
    assert top not in [card["item"] for card in client.get("v1/items/44/similar?n=80").json()["items"]]
    assert client.get("v1/items?q=cellar").json()["items"][0]["year"] == 1953
    assert client.put("v1/items/new", json={"year": "soon"}).status_code == 422
    assert client.get("v1/items/nothing/similar").status_code == 404


def test_pages_never_repeat_though_feedback_comes_between(client):
    served, cursor = [], ""
    while cursor is not None:
        page = client.get("v1/users/new/recommendations", params={"n": 30, "cursor": cursor}).json()
        served, cursor = served + [card["item"] for card in page["items"]], page["next"]
        send(client, ("new", served[-1], 5))
    assert sorted(served, key=int) == [str(item) for item in range(80)]


def test_a_body_takes_a_history_tastes_and_rules(client):
    def ask(**body):
        return [card["item"] for card in client.post("v1/recommendations", json=body).json()["items"]]

    assert genres(ask(history=[{"item": 61, "rating": 5}, {"item": "Film 62"}], n=3)) == {3}
    assert genres(ask(tastes={"Musical": 5})) == {1}
    assert set(ask(user=0, allow=[70, 71], rules={"exclude": [71]})) == {"70"}
    assert len(ask(likes=[1], cap={"genres": 1})) == 4
    assert genres(listed(client, 0, where="genres = Noir")) == {3}


def test_onboarding_stars_and_explanations(client):
    assert len(client.post("v1/onboarding", json={"likes": [1], "n": 3}).json()["items"]) == 3
    stars = client.post("v1/predictions", json={"user": 0, "items": [1, 30]}).json()["items"]
    assert stars[0]["rating"] > stars[1]["rating"] + 1
    assert client.post("v1/explanations", json={"user": 0, "item": listed(client, 0)[0]}).json()["rank"] == 1
    client.put("v1/users/bob", json={"club": "Noir"})
    assert genres(listed(client, "bob", n=3)) == {3}


def test_home_rows_repeat_nothing(client):
    rows = client.get("v1/users/1/home?n=5").json()["rows"]
    items = [card["item"] for row in rows for card in row["items"]]
    assert [row["kind"] for row in rows] == ["top", "because", "because", "trending", "new", "different"]
    assert len(items) == len(set(items))
    assert 1 not in genres(card["item"] for card in rows[-1]["items"])


def test_clicks_are_traced_to_their_source_and_ignored_picks_sink(client):
    page = client.get("v1/users/0/recommendations").json()
    first, second = page["items"][:2]
    events = [(second, "click"), (second, "shown"), *[(first, "shown")] * 7]
    quoted = {"user": 0, "request_id": page["request_id"]}
    client.post("v1/events", json=[{**quoted, "item": card["item"], "type": kind} for card, kind in events])
    found = client.get("v1/model/clicks").json()
    assert found["versions"] == [{"version": page["model_version"], "shown": 8, "clicks": 1, "share": 1, "rate": 1 / 8}]
    assert {row["source"]: row["clicks"] for row in found["sources"]}[second["source"]] == 1
    assert first["item"] not in listed(client, 0, n=3)


def test_a_bad_batch_stores_nothing_and_a_retry_counts_once(client):
    good = {"user": "ann", "item": 1, "rating": 5, "id": "x", "timestamp": "2024-01-01T00:00:00Z"}
    assert "Event 2" in client.post("v1/events", json=[good, {**good, "rating": 50}]).json()["detail"]
    assert client.get("v1/users/ann/events").json() == {"events": [], "next": None}
    for _ in range(2):
        client.post("v1/events", json=[good, {**good, "id": "y", "item": 2}])
    first = client.get("v1/users/ann/events?n=1").json()
    second = client.get("v1/users/ann/events", params={"n": 1, "cursor": first["next"]}).json()
    assert [(each["events"][0]["item"], bool(each["next"])) for each in (first, second)] == [("1", True), ("2", False)]
    assert first["events"][0]["timestamp"] == 1_704_067_200


def test_an_event_can_be_undone(client):
    before = listed(client, 0)
    send(client, (0, before[0], 1))
    client.delete("v1/events", params={"user": 0, "item": before[0]})
    assert listed(client, 0) == before


def test_attributes_that_clash_are_refused_and_never_stop_the_service(client, folder):
    assert [client.put("v1/users/a", json={"age": age}).status_code for age in (31, "old")] == [204, 422]
    with closing(Store(default_url(folder))) as store:
        store.append([Change.of("user", {"age": ["old"]}, user="b"), Change.of("item", "nonsense", item="1")])
    assert len(listed(client, "b")) == 10


def test_import_and_export(client):
    assert client.post("v1/import/items", content="item;title;genres\nn1;Nova;Noir|Horror\n").json() == {"accepted": 1}
    client.post("v1/import/events", content="User ID,Movie,Stars,id\nann,n1,5,a\nann,3,2,b\n")
    exported = client.get("v1/export/events").content
    client.post("v1/import/events", content=exported)
    assert [json.loads(line)["item"] for line in client.get("v1/export/events").iter_lines()] == ["n1", "3"]
    assert client.get("v1/items/n1").json()["genres"] == ["Noir", "Horror"]
    diary = "Date,Name,Year,Letterboxd URI,Rating\n2024-01-31,Film 63,1950,x,5\n2024-01-31,Zardoz,1974,x,4\n"
    found = client.post("v1/import/history?user=bob", content=diary).json()
    assert found == {"accepted": 1, "unmatched": ["Zardoz (1974)"]}
    assert pl.read_ndjson(client.get("v1/export/recommendations?n=2").content).height == 2 * 242


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "http://localhost"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://localhost:9"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "rebound.example"}, 403),
    ],
)
def test_other_sites_are_kept_out(client, headers, status):
    assert client.get("v1/users/1/events", headers=headers).status_code == status
    assert client.post("v1/events", json=[], headers=headers).status_code == status


def test_a_key_guards_everything_private(folder, cli, monkeypatch):
    with opened(folder, key="sesame") as client:
        keys = ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer sesame"}, {"X-API-Key": "sesame"})
        for path in ("v1/model", "metrics"):
            assert [client.get(path, headers=key).status_code for key in keys] == [401, 401, 200, 200]
        assert client.get("healthz").is_success
    monkeypatch.delenv("MATINEE_API_KEY", raising=False)
    assert "needs a key" in cli("serve", folder, "--host", "0.0.0.0", status=2).err


def test_limits(client, monkeypatch):
    assert client.post("v1/events", content=b" " * (5 << 20)).status_code == 413
    assert client.post("v1/events", content=iter([b" " * (5 << 20)])).status_code == 413
    assert client.post("v1/events", json=[{"user": 1, "item": 1}] * 10_001).status_code == 422
    assert client.get("v1/users/1/recommendations?n=1001").status_code == 422
    assert client.get("v1/users/1/recommendations?cursor=nonsense").status_code == 422
    for body in ("[" * 100_000, '[{"user": "\\ud800", "item": 1}]', '[{"user": 1, "item": 1, "rating": NaN}]'):
        assert client.post("v1/events", content=body, headers={"Content-Type": "application/json"}).is_client_error
    monkeypatch.setattr(guard, "MAX_WAITING", 0)
    assert client.get("v1/model").status_code == 503


def test_docs_work_offline_and_metrics_count(client):
    assert "https://" not in client.get("docs").text
    send(client, (1, 1, 5))
    assert "matinee_events_total 1.0" in client.get("metrics").text
    assert sum(minute["events"] for minute in client.get("v1/activity").json()["minutes"]) == 1


def test_no_input_causes_a_500(client):
    schema = schemathesis.openapi.from_dict(client.get("openapi.json").json()).exclude(path="/v1/model/retrain")
    for operation in schema.get_all_operations():
        for mode in schemathesis.GenerationMode:

            @settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
            @given(operation.ok().as_strategy(generation_mode=mode))
            def check(case):
                sent = case.as_transport_kwargs(base_url="http://localhost")
                body = {"content": sent["data"]} if isinstance(sent.get("data"), bytes) else {"json": sent.get("json")}
                with suppress(httpx2.InvalidURL):
                    assert client.request(sent["method"], sent["url"], params=sent["params"], **body).status_code < 500

            with suppress(Unsatisfiable, SkipTest):  # Some routes take nothing that could be wrong.
                check()


def retrain(folder):
    with closing(Store(default_url(folder))) as store:
        return retraining.retrain(folder, store)


@pytest.fixture
def plays(tmp_path):
    matinee.train(worlds.clubs().drop("rating").with_columns(plays=2), "popular").save(tmp_path / "plays")
    return tmp_path / "plays"


def test_retraining_counts_each_event_once_and_a_rollback_brings_no_user_back(plays):
    def switched(before):
        return eventually(lambda: (found := client.get("v1/model").json())["version"] != before["version"] and found)

    with opened(plays) as client:
        first = client.get("v1/model").json()
        send(client, ("ann", 1, 3))
        client.delete("v1/items/2")
        retrain(plays)
        second = switched(first)
        assert client.delete("v1/events?user=ann&item=1").status_code == 409
        client.delete("v1/users/0")
        send(client, ("ann", 1, 4))
        retrain(plays)
        third = switched(second)
        data = matinee.load(plays / "retrained" / third["version"]).data
        assert "0" not in data.users
        assert data.queries(data.users.find(["ann"])).history.values.tolist() == [7]
        assert client.post("v1/model/rollback").json() == {"version": second["version"]}
        assert client.get("v1/users/0/recommendations").json()["newcomer"]
        assert "2" not in listed(client, "x", n=80)
        assert client.post("v1/model/rollback").status_code == 409


def test_a_clearly_worse_model_is_rejected_and_a_crash_changes_nothing(folder, auto, monkeypatch):
    with opened(folder) as client:
        send(client, *((user, item, 5) for user, item in auto.recommend(users=range(240), n=1)["user", "item"].rows()))
        before = client.get("v1/model").json()["version"]
        train = matinee.train
        monkeypatch.setattr(retraining.api, "train", lambda data, *_, **__: train(data, "popular"))
        assert "rejected" in retrain(folder)
        monkeypatch.setattr(retraining.api, "train", None)
        with pytest.raises(TypeError):
            retrain(folder)
        after = client.get("v1/model").json()
        assert (after["version"], after["last_retraining"]["outcome"]) == (before, "failed")


def test_a_new_site_starts_from_its_catalogue(cli, tmp_path):
    worlds.films().write_csv(tmp_path / "films.csv")
    cli("train", "--items", tmp_path / "films.csv", "--out", tmp_path / "site")
    with opened(tmp_path / "site") as client:
        assert len(listed(client, "ann")) == 10
        send(client, ("ann", 45, 5), ("bob", 7))
        assert genres(listed(client, "ann", n=3)) == {2}
        assert client.get("v1/users/ann/home").json()["rows"][0]["items"]
        assert "is live" in retrain(tmp_path / "site")
        eventually(lambda: client.get("v1/model").json()["counts"]["events"] == 2)


def test_real_workers_retrain_under_load_and_a_kill_loses_nothing(plays):
    acknowledged, statuses = [], set()

    def load(client):
        with suppress(httpx2.TransportError):
            while True:
                event = {"user": "busy", "item": len(acknowledged) % 80, "id": len(acknowledged)}
                statuses.add(client.post("v1/events", json=[event]).status_code)
                acknowledged.append(str(event["id"]))
                statuses.add(client.get("v1/users/busy/recommendations").status_code)

    with serving(plays) as (process, client), serving(plays, "--workers", 2) as (_, other):
        before, thread = client.get("v1/model").json()["version"], threading.Thread(target=load, args=[client])
        thread.start()
        assert client.post("v1/model/retrain").status_code == 202
        eventually(lambda: all(each.get("v1/model").json()["version"] != before for each in (client, other)))
        process.kill()
        thread.join()
        stored, cursor = [], 0
        while cursor is not None:
            page = other.get("v1/users/busy/events", params={"cursor": cursor}).json()
            stored, cursor = stored + [event["id"] for event in page["events"]], page["next"]
    assert statuses == {200}
    assert stored[: len(acknowledged)] == acknowledged
    assert len(stored) <= len(acknowledged) + 1


def test_commands_see_a_served_folder_as_its_service_does(cli, client, folder):
    top = listed(client, 3)[0]
    send(client, ("ann", "41", 5))
    client.delete(f"v1/items/{top}")
    client.delete("v1/users/7")
    rows = pl.DataFrame(json.loads(cli("recommend", folder, "--all", "--json").out))
    assert (top in rows["item"], "7" in rows["user"], "ann" in rows["user"]) == (False, False, True)


def test_update_reaches_a_running_service_and_overrules_its_store(cli, client, folder, tmp_path):
    first, second = listed(client, 3)[:2]
    send(client, ("ann", "41", 5))
    client.put(f"v1/items/{first}", json={"title": "Recut"})
    client.delete(f"v1/items/{second}")
    (tmp_path / "stock.csv").write_text(f"item,stock\n{first},3\n")
    (tmp_path / "events.csv").write_text("user,item,rating\nbob,41,5\n")
    cli("update", folder, "--withdraw", first, "--restore", second, "--forget", "ann")
    cli("update", folder, "--items", tmp_path / "stock.csv", "--events", tmp_path / "events.csv")
    item = client.get(f"v1/items/{first}").json()
    assert (item["title"], item["attributes"]["stock"], item["withdrawn"]) == ("Recut", 3, True)
    assert {first, second} & set(listed(client, 3, n=100)) == {second}
    assert [len(client.get(f"v1/users/{user}/events").json()["events"]) for user in ("ann", "bob")] == [0, 1]
    client.post("v1/import/items", content=f"item,stock\n{first},4\n")
    assert first not in listed(client, 3, n=100)
    client.post(f"v1/items/{first}/restore")
    assert first in listed(client, 3, n=100)


def test_a_url_takes_lists_of_ids_and_refuses_a_rule_that_it_would_ignore(client):
    usual = listed(client, 3)
    assert listed(client, 3, exclude=",".join(usual[:2]), n=3, _=123) == usual[2:5]
    assert listed(client, 3, allow=usual[4:6]) == usual[4:6]
    for name, remedy in (("wher", "Did you mean where"), ("cap", "POST")):
        assert remedy in client.get("v1/users/3/recommendations", params={name: "x"}).json()["detail"]
