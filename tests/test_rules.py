"""Filters, boosts, caps, variety and hybrids."""

import json
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import matinee
from matinee.pipeline import filters
from tests import worlds

SHELF = pl.DataFrame(
    {
        "item": ["1", "2", "3", "4"],
        "title": ["Up", "Schindler's List", "Dr. No", None],
        "genres": [["Comedy", "Sci-Fi"], ["War Drama"], ["Comedy"], None],
        "year": [2009.0, 1993, 1962, None],
    }
)


@pytest.mark.parametrize(
    ("text", "passing"),
    [
        ("genre = comedy", "13"),
        ("Genres != Comedy", "24"),
        ("genres = War Drama or year < 1970", "23"),
        ("genres in (sci-fi, 'war drama') and not year >= 2000", "2"),
        ("year in 1962..1993", "23"),
        ("year not in (1962, 2009)", "24"),
        ("genres = comedy and (year > 2000 or year < 1900)", "1"),
        ('title = Schindler\'s List or title contains "r. n"', "23"),
        ("id in (1, 4)", "14"),
    ],
)
def test_filters(text, passing):
    assert "".join(SHELF.filter(filters.parse(text, SHELF.schema))["item"]) == passing


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("colour = red", "no column 'colour'"),
        ("year > soon", "holds numbers"),
        ("genres > 3", "holds no numbers"),
        ("(year = 1", "should come before"),
        ('title = "Up', "quote is not closed"),
        ("__import__('os').system('true')", "no column"),
        ("not " * 30 + "year = 1", "nests more than"),
        ("x" * 5000, "4,000 characters"),
    ],
)
def test_bad_filters(text, words):
    with pytest.raises(matinee.MatineeError, match=words):
        filters.parse(text, SHELF.schema)


@given(st.lists(st.sampled_from([*"()=<,'\"", "..", "in", "not", "and", "or", "year", "genres", "title", "1", "x"])))
def test_any_filter_gives_a_mask_or_a_message(words):
    try:
        expression = filters.parse(" ".join(words), SHELF.schema)
    except matinee.MatineeError:
        return
    assert SHELF.select(expression).to_series().null_count() == 0


def genres(picks):
    return [worlds.genre_of(item) for item in picks["item"]]


def test_a_narrow_filter_still_fills_the_list(auto):
    wanted = {str(item) for item in range(40, 60) if item % 7 < 3} - set(
        worlds.clubs().filter(user=0)["item"].cast(str)
    )
    assert set(auto.recommend(0, 20, where="genres = Horror and year < 1953")["item"]) == wanted
    assert auto.recommend(0, where="year > 2000").is_empty()


def test_a_filter_changes_no_score(auto):
    plain = worlds.scores(auto, user=1)
    for item, score in auto.recommend(1, where="year = 1951")["item", "score"].head(2).rows():
        assert score == pytest.approx(plain[item])


def test_allow_and_exclude(auto):
    assert set(auto.recommend(allow=[1, "Film 2", 3, "sku-99"], exclude=3)["item"]) == {"1", "2"}
    assert set(auto.similar(5, allow=[6, 7])["item"]) == {"6", "7"}


def test_a_boost_raises_and_lowers(auto):
    first = auto.recommend(0)["item"][0]
    assert genres(auto.recommend(0, 5, boost={"genres = Noir": 1e6})) == [3] * 5
    assert auto.recommend(0, boost={"Film 77": 1e6})["item"][0] == "77"
    assert first not in auto.recommend(0, boost={first: 1e-6})["item"]
    assert auto.recommend(0, boost={first: 1})["item"].equals(auto.recommend(0)["item"])


def test_a_cap_keeps_the_best_of_each_value(auto):
    plain, capped = auto.recommend(0, 80), auto.recommend(0, cap={"genre": 2})
    assert Counter(genres(capped)) == dict.fromkeys(range(4), 2)
    assert capped["item"][:2].equals(plain["item"][:2])
    assert capped["score"].is_sorted(descending=True)


def test_repeats_by_request(auto):
    assert auto.recommend(0, 80, repeats=True).height == 80 > auto.recommend(0, 80).height


def test_diversity_mixes_the_genres(data):
    model = matinee.train(data, "ease")
    kinds = [len(set(genres(model.recommend(likes=[1, 2], diversity=level)))) for level in (0, 1)]
    assert kinds[0] == 1 < kinds[1]


def test_calibration_follows_the_users_own_shares(auto):
    picks = auto.recommend(likes=[*range(7), 41, 42, 43], calibrate=1)
    assert Counter(genres(picks)) == {0: 7, 2: 3}


def test_exploration_is_seeded_and_the_same_in_a_batch(auto):
    def drawn(seed):
        return auto.recommend(users=range(30), explore=0.2, seed=seed, reasons=True)

    assert drawn(1).filter(reason="Something different")["rank"].to_list().count(10) >= 28
    assert drawn(1).equals(drawn(1))
    assert not drawn(1).equals(drawn(2))
    assert drawn(1).filter(user="7")["item"].equals(auto.recommend(7, explore=0.2, seed=1)["item"])


def test_rules_from_the_config_stay_with_the_model(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    worlds.clubs().write_csv("log.csv")
    worlds.films().write_csv("films.csv")
    (tmp_path / "site.toml").write_text('model = "ease"\n[rules]\nwhere = "year > 1951"\ncap = {genres = 3}\n')
    cli("train", "log.csv", "--items", "films.csv", "--model", "site.toml", "--out", "model")
    flags = ("--where", "year < 1955", "--boost", "genres = Noir=1e6", "--exclude", 2, 3)
    items = [int(row["item"]) for row in json.loads(cli("recommend", "model", "--user", 0, *flags, "--json").out)]
    assert {item % 7 for item in items} <= {2, 3, 4}
    assert [item // 20 for item in items].count(3) == 3 == sum(item >= 60 for item in items[:3])
    assert not {2, 3} & set(items)


def test_weighted_adds_standardised_scores(data):
    parts = [worlds.scores(matinee.train(data, name), user=3) for name in ("als", "popular")]
    items = list(parts[0])[:50]
    table = np.array([[part[item] for item in items] for part in parts])
    found = worlds.scores(matinee.train(data, matinee.Weighted(models="als,popular", weights="3,2")), user=3)
    fitted = np.linalg.lstsq(np.vstack([table, np.ones(table.shape[1])]).T, [found[item] for item in items])
    np.testing.assert_allclose(fitted[0][:2] * table.std(axis=1), [0.6, 0.4], rtol=0.2)
    assert fitted[1] < 1e-6


def test_learned_weights_favour_the_useful_model(data):
    weights = matinee.train(data, matinee.Weighted(models="popular,transitions")).model.learned["ranker"].weights
    assert weights[1] > 3 * abs(weights[0])


def test_mixed_takes_turns(data):
    picks = matinee.train(data, matinee.Mixed(models="ease,popular", quotas="2,1")).recommend(0, 6)
    assert [reason.split()[0] for reason in picks["reason"]] == ["Because", "Popular", "Because"] * 2
    assert picks["item"][0] == matinee.train(data, "ease").recommend(0)["item"][0]


@pytest.mark.parametrize("settings", [{"min_history": "3,0"}, {"by": "confidence"}])
def test_switching(data, settings):
    model = matinee.train(data, matinee.Switching(models="ease,popular", **settings))
    ease, popular = (matinee.train(data, name) for name in ("ease", "popular"))
    assert model.recommend(likes=[1, 2, 3])["item"].equals(ease.recommend(likes=[1, 2, 3])["item"])
    assert model.recommend()["item"].equals(popular.recommend()["item"])
    assert "by" in settings or model.recommend(likes=[1])["item"].equals(popular.recommend(likes=[1])["item"])


def test_hybrids_nest_and_survive_a_save(data, tmp_path):
    inner = {"model": "weighted", "models": ["als", {"model": "ease", "recency": 0.9}], "weights": [1, 2]}
    model = matinee.train(data, {"model": "mixed", "models": [inner, {"model": "switching"}, "content"]})
    model.save(tmp_path)
    assert matinee.load(tmp_path).recommend(2).equals(model.recommend(2))
    assert set(genres(model.recommend(2, 5))) == {2}
