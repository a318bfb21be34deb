"""What every registered model must do."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from threadpoolctl import threadpool_info, threadpool_limits

import matinee
from matinee.pipeline.registry import MODELS
from tests import worlds

IMPERSONAL = {"popular", "trending"}
EVERYONE = [str(user) for user in range(240)]


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name, data):
    return matinee.train(data, name)


def same_lists(left, right):
    """Scores may differ in their last digits between batch sizes, and so may swap a pair of near ties."""
    assert_frame_equal(left["user", "rank", "score"], right["user", "rank", "score"], rel_tol=2e-3, abs_tol=2e-4)
    assert (left["item"] == right["item"]).mean() >= 0.9


def share_to_taste(model):
    picks = model.recommend(users=EVERYONE, n=3)
    return np.mean([worlds.genre_of(item) == worlds.taste_of(user) for user, item in picks["user", "item"].rows()])


def tiny(name, rows):
    log = pl.DataFrame([(*row, 4 + at % 2) for at, row in enumerate(rows)], ["user", "item", "rating"], orient="row")
    items = log.select(pl.col("item").unique(maintain_order=True))
    genres = pl.Series("genres", ["Drama|War", "Drama|Comedy"] * items.height).head(items.height)
    return matinee.train(matinee.read(log, items=items.with_columns(genres)), name)


def test_finds_the_planted_tastes(name, model):
    assert share_to_taste(model) < 0.5 if name in IMPERSONAL else share_to_taste(model) > 0.9


@pytest.mark.parametrize("genre", range(4))
def test_a_newcomer_gets_their_genre_from_a_few_titles(name, model, genre):
    first = genre * worlds.PER_GENRE
    picks = model.recommend(likes=range(first, first + 5), dislikes=[(first + 25) % 80, (first + 45) % 80], n=3)
    assert picks.height == 3
    assert picks["newcomer"].all()
    assert name in IMPERSONAL or {worlds.genre_of(item) for item in picks["item"]} == {genre}


def test_lists_are_ranked_and_hold_nothing_seen(model):
    picks = model.recommend(users=EVERYONE, n=30)
    seen = worlds.clubs().select(pl.col("user", "item").cast(pl.String))
    assert picks.join(seen, on=["user", "item"]).is_empty()
    assert not picks["user", "item"].is_duplicated().any()
    assert picks["rank"].to_list() == list(range(1, 31)) * len(EVERYONE)
    assert picks["score"].is_finite().all()
    assert (np.diff(picks["score"].to_numpy().reshape(-1, 30)) <= 0).all()


def test_a_batch_equals_single_requests(model):
    singles = pl.concat([model.recommend(user, reasons=False) for user in EVERYONE[:12]])
    same_lists(model.recommend(users=EVERYONE[:12]), singles)


def test_every_pick_has_a_title_and_cites_only_the_users_own_films(model):
    own = {f"Film {item} " for item in worlds.clubs().filter(user=3)["item"]}
    for item, title, reason in model.recommend(3)["item", "title", "reason"].rows():
        assert title.startswith(f"Film {item} ")
        assert reason
        assert "Film" not in reason or any(film in reason for film in own)


@pytest.mark.parametrize("places", [[0, 1, 2], [17, 18, 19]])
def test_exclusions_leave_a_full_list(model, places):
    excluded = model.recommend(5, n=20)["item"][places].to_list()
    picks = model.recommend(5, n=5, exclude=excluded)["item"]
    assert len(picks) == 5
    assert not set(picks) & set(excluded)


def test_a_stranger_gets_a_labelled_list(model):
    picks = model.recommend("nobody")
    assert picks.height == 10
    assert picks["newcomer"].all()
    assert picks["match"].is_between(0, 100).all()
    assert_frame_equal(model.recommend(7), model.recommend("7"))
    assert not model.recommend(7)["newcomer"].any()


def test_stars_follow_the_planted_tastes_or_are_refused(model):
    if not model.model.predicts:
        with pytest.raises(matinee.MatineeError, match="predicts no stars"):
            model.predict([(0, 0)])
        return
    found = model.predict([(user, item) for user in range(40) for item in range(80)])
    own = found["user"].cast(int) % 4 == found["item"].cast(int) // worlds.PER_GENRE
    assert found["rating"].is_between(1, 5).all()
    assert found["rating"].filter(own).mean() > found["rating"].filter(~own).mean() + 0.4
    folded = model.predict(items=[18, 38], likes=range(8), dislikes=range(20, 28))
    assert folded["rating"][0] > folded["rating"][1] + 0.4
    strange = model.predict([("nobody", 1), (1, "nothing"), ("nobody", "nothing"), (1, 1)])
    assert strange["basis"].to_list() == ["new user", "new item", "new user and item", "predicted"]
    assert strange["rating"].is_between(1, 5).all()


def test_similar_items_share_the_genre(name, model):
    found = model.similar("Film 25", n=4)["item"].to_list()
    assert len(found) == 4
    assert "25" not in found
    assert name in IMPERSONAL or {worlds.genre_of(item) for item in found} == {1}


def test_scores_of_candidates_agree_with_lists(model, data):
    queries = data.queries(np.arange(4, dtype=np.int32))
    picks = model.model.retrieve(queries, 5)
    candidates = np.column_stack([picks.items, np.full(4, -1, np.int32)])
    scores = model.model.score(queries, candidates)
    assert scores.dtype == np.float32
    assert np.isnan(scores[:, -1]).all()
    np.testing.assert_allclose(scores[:, :-1], picks.scores, rtol=1e-4, atol=1e-5)


def test_it_takes_in_new_items_and_events(name, model):
    live = matinee.Recommender(model.data, model.model)
    live.add_items([{"item": "new", "title": "New One", "genres": "Horror", "plot": "ghost cellar"}])
    live.add_events([{"user": 2, "item": "new", "rating": 5}, {"user": "ann", "item": 1, "rating": 4}])
    assert "new" in live.recommend(6, 81)["item"]
    assert "new" not in live.recommend(2, 81)["item"]
    assert live.similar("new").height == live.recommend("ann", cap={"year": 2}, diversity=0.5).height == 10
    assert live.explain(2, live.recommend(2)["item"][0]).rank == 1
    assert not live.model.predicts or live.predict([(2, "new"), (2, 41)])["rating"].is_between(1, 5).all()


def test_a_short_catalogue_gives_short_lists(name):
    rows = [("a", "1"), ("a", "2"), ("a", "3"), ("b", "3"), ("b", "4"), *(("all", item) for item in "12345")]
    picks = tiny(name, rows).recommend(users=["a", "all", "b"])
    assert sorted(picks["user", "item"].rows()) == [("a", "4"), ("a", "5"), ("b", "1"), ("b", "2"), ("b", "5")]


def test_ids_come_back_as_typed(name):
    ids = ["007", "7", "NA", "1e3", "9007199254740993001", "9007199254740993002"]
    model = tiny(name, [*zip(ids, ids, strict=True), *pairwise(ids)])
    assert sorted(model.recommend()["item"]) == sorted(model.users) == sorted(ids)


def test_extreme_amounts_give_finite_scores_or_a_clear_error(name):
    plays = pl.DataFrame({"user": np.arange(33) % 7, "item": np.arange(33) % 11, "plays": [1] * 30 + [590, 600, 610]})
    try:
        model = matinee.train(matinee.read(plays, items=worlds.films()), name)
    except matinee.MatineeError as error:
        assert "needs ratings" in str(error)
    else:
        assert model.recommend(users=range(7))["score"].is_finite().all()


def test_repeats_allow_seen_items(name, data):
    assert matinee.train(data, name, repeats=True).recommend(0, n=100).height == 80


def test_a_second_fit_starts_afresh_and_repeats_itself(name, model, data):
    again = MODELS[name]().fit(matinee.read(worlds.clubs(30, seed=5), items=worlds.films())).fit(data)
    assert_frame_equal(matinee.Recommender(data, again).recommend(users=EVERYONE), model.recommend(users=EVERYONE))


def test_one_thread_is_as_good_and_blas_is_left_as_found(name, model, data):
    with threadpool_limits(64, "blas"):
        before = [pool["num_threads"] for pool in threadpool_info()]
        single = matinee.train(data, name, threads=1)
        assert [pool["num_threads"] for pool in threadpool_info()][: len(before)] == before
    assert share_to_taste(single) == pytest.approx(share_to_taste(model), abs=0.05)


def test_many_threads_get_the_same_lists(model):
    with ThreadPoolExecutor(8) as pool:
        for user, picks in zip(EVERYONE, pool.map(model.recommend, EVERYONE[:32]), strict=False):
            assert_frame_equal(picks, model.recommend(user))


def answers(model):
    model = model if isinstance(model, matinee.Recommender) else matinee.load(model)
    stars = [model.predict([(3, 9), ("new", 9)])] if model.model.predicts else []
    return [each.rows() for each in (model.recommend(3), model.recommend(likes=[1, 2]), model.similar(8), *stars)]


@pytest.fixture(scope="session")
def child():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield pool


def test_a_saved_model_answers_alike_in_another_process(model, tmp_path, child):
    model.save(tmp_path)
    assert child.apply(answers, [tmp_path]) == answers(model)
