"""Newcomers, new titles, events after training, fake accounts and explanations."""

import json
import time
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import matinee
from tests import worlds

HORROR = {"item": "new", "title": "The Cellar (1953)", "genres": "Horror", "plot": "A ghost and a curse at midnight"}


@pytest.fixture
def model(auto):
    return matinee.Recommender(auto.data, auto.model)


def genres(picks):
    return {worlds.genre_of(item) for item in picks["item"]}


def test_an_event_shapes_the_next_list_beside_the_whole_history(model):
    first = model.recommend(0)["item"][0]
    model.add_events([{"user": 0, "item": first, "rating": 5}, {"user": "ann", "item": 45, "type": "like"}])
    assert first not in model.recommend(0, 80)["item"]
    assert genres(model.recommend(0, 3)) == {0}
    assert genres(model.recommend("ann", 3)) == {2}
    assert not model.recommend("ann")["newcomer"].any()
    assert model.recommend(users=["ann"])["item"].equals(model.recommend("ann")["item"])


def test_a_batch_with_a_bad_event_changes_nothing(model):
    with pytest.raises(matinee.MatineeError, match="does not fit"):
        model.add_events([{"user": "ann", "item": 1, "rating": 5}, {"user": "ann", "item": 2, "rating": 50}])
    assert model.recommend("ann")["newcomer"].all()


def test_a_view_does_not_overwrite_a_rating(model):
    disliked = worlds.clubs().filter(user=0)["item"][0]
    before = model.recommend(0)
    model.add_events([{"user": 0, "item": disliked, "type": "view"}])
    assert model.recommend(0).equals(before)


def test_a_view_is_not_called_a_like(model):
    model.add_events([{"user": "ann", "item": 45, "type": "view"}])
    assert "Because you looked at Film 45 (1953)" in model.recommend("ann")["reason"]


def test_a_new_title_reaches_those_it_suits(model):
    model.add_items([HORROR])
    assert "new" in model.recommend(likes=[41, 42])["item"]
    assert "new" not in model.recommend(likes=[1, 2])["item"]
    assert model.recommend(0, new_titles=0.1)["item"][9] == "new"
    assert genres(model.similar("The Cellar", 3)) == {2}
    assert genres(model.recommend(likes=["new"], n=3)) == {2}
    assert model.recommend(where="year = 1953 and genres = horror", n=20)["item"].to_list().count("new") == 1
    stars = model.predict([(2, "new"), (0, "new")])["rating"]
    assert stars[0] > stars[1] + 1


def test_boosts_apply_to_a_new_title(model):
    model.add_items([HORROR])
    assert model.recommend(likes=[41], boost={"new": 1e9})["item"][0] == "new"
    assert "new" not in model.recommend(likes=[41], boost={"new": 1e-9})["item"]


def test_a_bare_log_takes_items_and_retrains_with_its_withdrawals():
    model = matinee.train(worlds.clubs(), "ease")
    assert model.recommend(where="item in (1, 2)").height == 2
    model.add_items([{"item": "new", "title": "Nova (2026)"}])
    model.withdraw(3)
    again = matinee.retrain(matinee.retrain(model))
    assert again.recommend(where="year > 2020")["title"].to_list() == ["Nova (2026)"]
    assert again.recommend(n=100).height == 80


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("user,item,event,quantity a,1,purchase,1 a,2,refund,1", {"type_col": "event"}),
        ("user,item,rating a,1,up a,2,dislike", {}),
    ],
)
def test_added_events_mean_what_they_did_in_training(text, options):
    model = matinee.train(worlds.log(text, **options), "popular")
    header, *rows = (line.split(",") for line in text.replace(" a,", " b,").split())
    model.add_events(pl.DataFrame(rows, header, orient="row"))
    values = model.current_data().events.values.tolist()
    assert values[2:] == values[:2]


def test_a_withdrawn_item_leaves_every_list_which_is_refilled(model):
    top = model.recommend(0)["item"][0]
    model.withdraw(top)
    for picks in (model.recommend(0), model.recommend(users=[0]), model.trending(n=80), model.similar(int(top) + 1)):
        assert top not in picks["item"]
        assert picks.height >= 10
    model.restore(top)
    assert model.recommend(0)["item"][0] == top


def test_a_forgotten_user_is_nobodys_neighbour():
    model = matinee.train(worlds.log("user,item a,1 b,1 b,2 c,3"), "user-knn")
    assert model.recommend("a", 1)["reason"][0] == "Because you liked 1"
    model.forget("b")
    assert model.recommend("a", 1)["reason"][0] == "Popular with everyone"


def test_ignored_picks_sink(model):
    top = model.recommend(0)["item"][0]
    model.add_events([{"user": 0, "item": top, "type": "shown"}] * 8)
    assert top not in model.recommend(0, 5)["item"]


def test_everything_since_training_is_saved_and_reaches_the_next_training(model, tmp_path):
    model.add_items([HORROR])
    model.add_events([{"user": "ann", "item": "new", "rating": 5}, {"user": 1, "item": "unlisted", "rating": 4}])
    model.add_users([{"user": "bob", "club": "Noir"}])
    model.withdraw(41)
    model.forget(3)
    model.save(tmp_path)
    loaded = matinee.load(tmp_path)
    for user in ("ann", "bob", 3, 2):
        assert loaded.recommend(user).equals(model.recommend(user))
    assert loaded.recommend(3)["newcomer"].all()
    assert genres(loaded.recommend("bob", 3)) == {3}
    data = loaded.current_data()
    assert len(data.events.items) == worlds.clubs().filter(pl.col("user") != 3).height + 2
    assert "3" not in data.users
    assert data.catalogue.filter(data.items.names == "new")["genres"].to_list() == [["Horror"]]


@pytest.fixture
def quiet():
    """Forty users keep to the items 0 to 9, and the log ended years ago."""
    rows = [(user, item, worlds.START + user * 3600) for user in range(40) for item in range(10 - user % 3)]
    log = pl.DataFrame([*rows, (0, 50, worlds.START - 10**7)], ["user", "item", "timestamp"], orient="row")
    return matinee.train(log, "trending")


@pytest.mark.parametrize(
    "events",
    [
        [{"user": 1, "item": 50}],
        [{"user": 1, "item": 50, "timestamp": time.time() + 10**9}],
        [{"user": 1, "item": 50}] * 500,
        [{"user": f"new {number}", "item": 50} for number in range(500)],
    ],
    ids=["one click", "the future", "one user again and again", "new accounts"],
)
def test_trending_is_not_taken_over(quiet, events):
    quiet.add_events(events)
    assert "50" not in quiet.recommend()["item"]
    assert "50" not in quiet.trending()["item"]


def test_what_established_users_turn_to_trends(quiet):
    quiet.add_events([{"user": user, "item": 50} for user in range(1, 40)])
    assert quiet.recommend()["item"][0] == quiet.trending()["item"][0] == "50"


@pytest.mark.parametrize("taste", range(4))
def test_onboarding_finds_a_taste_in_a_few_questions(model, taste):
    answers = {"likes": [], "unseen": []}
    for _ in range(6):
        item = model.questions(**answers)["item"][0]
        answers["likes" if worlds.genre_of(item) == taste else "unseen"].append(item)
    assert len({*answers["likes"], *answers["unseen"]}) == 6
    assert genres(model.recommend(n=3, **answers)) == {taste}


def test_stated_tastes_and_demographics_steer_a_newcomer(model):
    assert genres(model.recommend(tastes={"Musical": 5})) == {1}
    assert 0 not in genres(model.recommend(0, tastes={"Western": 0}, n=3))
    assert genres(model.recommend(attributes={"Club": "noir"}, n=3)) == {3}


def test_onboarding_in_the_terminal(cli, model, tmp_path, monkeypatch):
    model.save(tmp_path)
    monkeypatch.setattr("builtins.input", lambda prompt: "y" if int(prompt.split()[2]) >= 60 else "n")
    listed = cli("onboard", tmp_path, "--questions", 6, "-n", 3).out.splitlines()[-3:]
    assert all(int(line.split()[0]) >= 60 for line in listed)


def test_the_cited_item_matters_more_than_any_other(model):
    likes = [5, 6, 45, 46, 70]
    item = model.recommend(likes=likes)["item"][0]
    cited = int(model.explain(None, item, likes=likes).history["item"][0])
    without = {gone: worlds.scores(model, likes=[each for each in likes if each != gone])[item] for gone in likes}
    assert min(without, key=without.get) == cited


def test_an_explanation_names_sources_attributes_and_rules(cli, model, tmp_path):
    plain = model.recommend(2)["item"]
    found = model.explain(2, plain[0])
    assert found.rank == 1
    assert found.sources["proposed"].sum() > 3
    assert "genres: horror" in found.attributes["attribute"]
    assert "which is the cap" in model.explain(2, plain[3], cap={"genres": 2}).verdict
    assert "does not pass the filter" in model.explain(2, plain[0], where="genres = Noir").verdict
    assert "history already" in model.explain(2, worlds.clubs().filter(user=2)["item"][0]).verdict
    model.save(tmp_path)
    assert json.loads(cli("explain", tmp_path, plain[0], "--user", 2, "--json").out)["rank"] == 1
    assert "Left out. It is excluded." in cli("explain", tmp_path, plain[0], "--user", 2, "--exclude", plain[0]).out


def long_tailed(rng):
    """600 users over 100 days, with 40 of 500 items each, most of them popular."""
    chances = 1 / (np.arange(500) + 5.0) ** 1.2
    rows = [
        (str(user), item, int(rng.integers(2, 6)), worlds.START + int(rng.integers(100 * 86_400)))
        for user in range(600)
        for item in rng.choice(500, 40, replace=False, p=chances / chances.sum()).tolist()
    ]
    return rows, worlds.START + 100 * 86_400


def table(rows):
    return pl.DataFrame(rows, ["user", "item", "rating", "timestamp"], orient="row")


@pytest.mark.parametrize(("filler", "target", "stars"), [(40, 480, 5), (40, 3, 2), (0, 480, 5)])
def test_the_audit_finds_an_attack_and_its_target(filler, target, stars):
    rng = np.random.default_rng(0)
    rows, end = long_tailed(rng)
    assert matinee.audit(table(rows)).is_empty()
    for fake in range(25):
        rows += [(f"x{fake}", item, 3, end) for item in rng.choice(500, filler, replace=False).tolist()]
        rows += [(f"x{fake}", target, stars, end)]
    found = matinee.audit(table(rows))
    assert set(found["user"]) == {f"x{fake}" for fake in range(25)}
    assert found["item", "attack"].row(0) == (str(target), "push" if stars == 5 else "nuke")


def test_a_niche_community_and_a_real_release_are_left_alone():
    rng = np.random.default_rng(0)
    rows, end = long_tailed(rng)
    for fan in range(30):
        niche = [499, *rng.choice(range(450, 499), 20).tolist()]
        rows += [(f"fan {fan}", item, 5, int(rng.integers(worlds.START, end))) for item in niche]
    rows += [(user, 500, 5, end) for user in (*map(str, range(150)), *(f"new {number}" for number in range(160)))]
    assert matinee.audit(table(rows)).is_empty()


def test_pipelines_discount_an_attack_and_delete_nothing(cli, tmp_path):
    rows, end = long_tailed(np.random.default_rng(0))
    log = table(rows + [(f"x{fake}", 480, 5, end) for fake in range(200)])
    lists = {how: matinee.train(log, "mixed", models="trending", fake_accounts=how) for how in ("keep", "discount")}
    assert ["480" in model.recommend()["item"] for model in lists.values()] == [True, False]
    lists["discount"].save(tmp_path)
    assert len(matinee.load(tmp_path).data.events.items) == log.height
    assert "200 suspects" in cli("audit", tmp_path).out


def test_a_partial_row_keeps_the_other_columns_and_the_withdrawal(model):
    model.withdraw(5)
    model.add_items([{"item": 5, "stock": 2}])
    model.add_users([{"user": 5, "height": 180}])
    data = model.current_data()
    item, user = int(data.items.find(["5"])[0]), int(data.users.find(["5"])[0])
    assert data.catalogue.row(item, named=True) == model.data.catalogue.row(item, named=True) | {"stock": 2}
    assert data.people.row(user, named=True) == model.data.people.row(user, named=True) | {"height": 180}
    assert "5" not in model.recommend(n=100)["item"]
    assert model.add_items([{"item": 5, "stock": 1}], replace=True).columns == ["id", "stock"]


def test_added_events_are_read_as_the_log_was_and_no_rating_is_lost():
    log = worlds.clubs().rename({"rating": "verdict"})
    model = matinee.train(matinee.read(log, rating_col="verdict"), "popular")
    model.add_events([{"user": "ann", "item": 1, "VERDICT": 1}])
    with pytest.raises(matinee.MatineeError, match="'ratng' may be the rating"):
        model.add_events([{"user": "ann", "item": 2, "ratng": 1}])
    rows = [{"user": "ann", "item": 3, "rating": 2}, {"user": "ann", "item": 4, "rating": 9}]
    with pytest.raises(matinee.MatineeError, match="row 2: The rating 9"):
        model.add_events(rows)
    model.add_events(rows, skip_bad_rows=True)
    assert [(event.item, event.rating) for event, _ in model.live.log.values()] == [("1", 1), ("3", 2)]


def test_a_moment_may_be_spelled_in_several_ways(data):
    model, moment = matinee.train(data, "trending"), datetime.fromtimestamp(data.events.times.mean(), UTC)
    midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    spellings = (midnight, midnight.date(), midnight.date().isoformat(), str(midnight.timestamp()))
    lists = [model.recommend(3, at=at)["score"].to_list() for at in (None, *spellings)]
    assert lists[0] != lists[1] == lists[2] == lists[3] == lists[4]
    with pytest.raises(matinee.MatineeError, match="at takes a time"):
        model.recommend(3, at="yesterday")


def test_a_repeat_says_so_and_a_newcomers_match_is_on_their_own_scale():
    model = matinee.train(worlds.clubs().drop("rating"), "item-knn")
    own = set(worlds.clubs().filter(user=3)["item"].cast(str))
    picks = model.recommend(3, 60, repeats=True)
    assert (picks["reason"] == "You have had this before").to_list() == [item in own for item in picks["item"]]
    assert model.recommend(likes=[5])["match"][0] > 70
