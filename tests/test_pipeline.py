"""The default pipeline and the hold-outs that teach it."""

import numpy as np
import polars as pl
import pytest

import matinee
from matinee.pipeline.context import NAMES
from matinee.pipeline.efforts import EFFORTS, Effort
from matinee.pipeline.ranker import Ranker
from matinee.pipeline.sources import line_up
from matinee.validation.trials import Splitter
from tests import worlds


def test_it_validates_at_least_as_well_as_every_source(auto):
    found = auto.validation
    assert found.pipeline >= max(found.sources.values())
    assert found.pipeline > 2 * found.sources["popular"]


def test_it_learns_what_comes_next(auto):
    last = worlds.clubs().group_by("user", maintain_order=True).last()
    expected = last["item"] // 20 * 20 + (last["item"] + 1) % 20
    picks = auto.recommend(users=last["user"], n=3)["item"].cast(int).to_numpy().reshape(-1, 3)
    assert (picks == expected.to_numpy()[:, None]).any(axis=1).mean() > 0.9


@pytest.mark.parametrize("dropped", [["timestamp"], ["rating"], ["rating", "timestamp"]])
def test_it_adapts_to_what_the_log_has(dropped):
    log = worlds.clubs() if "rating" not in dropped else worlds.clubs().filter(pl.col("rating") > 3)
    model = matinee.train(log.drop(dropped))
    assert ("trending" in model.validation.sources) == ("timestamp" not in dropped)
    assert {worlds.genre_of(item) for item in model.recommend(likes=[41, 42, 43], n=5)["item"]} == {2}


@pytest.mark.parametrize("rows", [1, 2, 10, 60])
def test_it_works_on_a_few_rows(rows):
    log = worlds.clubs().sample(rows, seed=0)
    model = matinee.train(log)
    assert model.recommend().height == min(10, log["item"].n_unique())


def test_attributes_alone_steer_a_user_without_events():
    model = matinee.train(matinee.read(worlds.clubs().filter(pl.col("user") != 2), users=worlds.members()))
    assert {worlds.genre_of(item) for item in model.recommend(2, n=3)["item"]} == {2}


def test_a_reason_names_the_film_that_led_to_the_pick(auto):
    picks = auto.recommend(likes=[5, 45], n=6)
    cited = picks.filter(pl.col("reason").str.starts_with("Because you liked"))
    assert cited.height >= 4
    for item, reason in cited["item", "reason"].rows():
        assert f"Film {5 + worlds.genre_of(item) * 20} " in reason


def test_a_long_list_begins_as_a_short_one(auto):
    assert auto.recommend(9, n=70)["item"].head(10).to_list() == auto.recommend(9)["item"].to_list()


def test_repeats_bring_back_the_staples():
    rng = np.random.default_rng(0)
    rows = [
        (user, item, worlds.START + week * 604_800)
        for user in range(150)
        for week in range(8)
        for item in (user % 50, (user * 7 + 3) % 50, int(rng.integers(50, 200)))
    ]
    model = matinee.train(pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row"), repeats=True)
    picks = model.recommend(users=range(150), n=2).cast({"user": int, "item": int})
    staples = picks.filter((pl.col("item") == pl.col("user") % 50) | (pl.col("item") == (pl.col("user") * 7 + 3) % 50))
    assert staples.height >= 0.97 * picks.height


@pytest.mark.parametrize("kind", ["last events", "replay"])
def test_trials_hide_what_they_ask_for(kind, data):
    splitter = Splitter(data, False, np.random.default_rng(0))
    trial = splitter.replay(300, 0.8) if kind == "replay" else splitter.last_events(300, 5)
    queries, fitted = trial.queries, trial.data.events
    wanted = set(zip(queries.users[trial.wanted.rows], trial.wanted.indices, strict=True))
    assert len(wanted) > 100
    assert not wanted & set(zip(fitted.rows, fitted.items, strict=True))
    assert (queries.history.times < queries.moments[queries.history.rows]).all()
    assert kind != "replay" or queries.moments.min() > trial.data.newest


def test_the_best_effort_averages_trees_and_networks(data, monkeypatch):
    members, mean = [], Ranker.mean
    monkeypatch.setattr(Ranker, "mean", lambda rankers: members.extend(rankers) or mean(rankers))
    monkeypatch.setitem(EFFORTS, "best", Effort(100, 20, thorough=True))
    model = matinee.train(data, effort="best")
    ranker = model.model.learned["ranker"]
    assert (len(members), len(ranker.networks)) == (6, 3)
    features = np.random.default_rng(0).normal(size=(2 * len(model.model.parts) + len(NAMES), 50)).astype(np.float32)
    np.testing.assert_allclose(
        ranker.score(features), np.mean([each.score(features) for each in members], 0), atol=1e-4
    )
    picks = model.recommend(users=range(240), n=2)
    assert (
        np.mean([worlds.genre_of(item) == worlds.taste_of(user) for user, item in picks["user", "item"].rows()]) > 0.97
    )


@pytest.mark.parametrize("feedback", ["ratings", "amounts"])
def test_the_fullest_line_up_has_a_bit_for_each_source(feedback):
    log = worlds.clubs(1500)
    data = matinee.read(log, items=worlds.films(), users=worlds.members(1500), feedback=feedback)
    names = [name for plan in line_up(data, "best", "wide-deep", True, 0) for name in plan.names]
    assert {"sequence", "user-knn in order", "favourites recent"} <= set(names)
    assert len(set(names)) == len(names) <= 32
