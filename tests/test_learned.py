"""Networks, text and graph models, the index, and the choice of sources."""

import logging

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import matinee
from matinee.kernels.seen import mark_unseen
from matinee.kernels.sparse import Sparse
from matinee.kernels.walks import walk
from matinee.models import ALS, NCF, Doc2Vec, Node2Vec, Sequence, TwoTower, WideDeep
from matinee.models.neural.stream import _inclusion_chances
from tests import worlds


def share_to_taste(model):
    picks = model.recommend(users=range(40), n=3)
    return np.mean([worlds.genre_of(item) == worlds.taste_of(user) for user, item in picks["user", "item"].rows()])


@pytest.mark.parametrize(
    "model",
    [
        TwoTower(objective="sigmoid", user_layers="32,16", item_layers=""),
        TwoTower(objective="absolute", product="dot"),
        TwoTower(objective="softmax", text="doc2vec"),
        WideDeep(words="ordered"),
        Node2Vec(edges="levels", p=2, q=0.5),
        matinee.Auto(ranker="wide-deep"),
    ],
    ids=lambda model: model.name,
)
def test_variants_find_the_planted_tastes(data, model, tmp_path):
    matinee.train(data, model).save(tmp_path)
    assert share_to_taste(matinee.load(tmp_path)) > 0.9


def test_the_sequence_model_reads_the_order():
    """Both halves see the same two items. Which came first decides what follows."""
    paths = {0: ["a", "b", "x", "end"], 1: ["b", "a", "y", "end"]}
    rows = [(user, item, worlds.START + step) for user in range(200) for step, item in enumerate(paths[user % 2])]
    model = matinee.train(pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row"), Sequence(length=8))
    for first, second, then, _ in paths.values():
        history = pl.DataFrame({"item": [first, second], "timestamp": [worlds.START, worlds.START + 1]})
        assert model.recommend(history=history, at=worlds.START + 2)["item"][0] == then


def test_the_towers_place_an_item_without_events_by_its_features():
    unseen = [5, 25, 45, 65]
    data = matinee.read(worlds.clubs().filter(~pl.col("item").is_in(unseen)), items=worlds.films())
    model = TwoTower(objective="softmax").fit(data)
    scores = model.score(data.queries(np.arange(40, dtype=np.int32)), np.tile(np.int32(unseen), (40, 1)))
    assert (scores.argmax(axis=1) == np.arange(40) % 4).all()


def test_ncf_gives_a_distribution_whose_mean_is_its_prediction(data):
    found = matinee.train(data, NCF()).predict([(0, 3), (0, 30), (0, "unknown")])
    chances = found.select(pl.col("^chance_.*$"))
    assert chances.columns == ["chance_1", "chance_2", "chance_4", "chance_5"]
    np.testing.assert_allclose(chances.to_numpy()[:2] @ [1, 2, 4, 5], found["rating"][:2], rtol=1e-5)
    assert chances.to_numpy()[0, 2:].sum() > 0.9 < chances.to_numpy()[1, :2].sum()
    assert chances[2].null_count().row(0) == (1, 1, 1, 1)


def test_a_network_that_diverges_says_so(data):
    with pytest.raises(matinee.MatineeError, match="diverged"):
        matinee.train(data, TwoTower(objective="squared", learning_rate=1e12))


def test_pretrained_sentences_know_synonyms():
    plots = ["A physician heals the sick", "Doctors cure their patients", "Pirates sail the ocean", "Buccaneers at sea"]
    items = pl.DataFrame({"item": range(4), "plot": plots, "kind": "film"})
    try:
        model = matinee.train(matinee.read(pl.DataFrame({"user": [1], "item": [0]}), items), Doc2Vec(text="sentences"))
    except matinee.MatineeError as error:
        if "Hugging Face did not give" not in str(error):
            raise
        pytest.skip("Hugging Face cannot be reached")
    assert [model.similar(item, 1)["item"][0] for item in range(4)] == ["1", "0", "3", "2"]


def test_a_sentence_folder_must_hold_a_model(data, tmp_path):
    with pytest.raises(matinee.MatineeError, match=r"has no tokenizer\.json"):
        matinee.train(data, Doc2Vec(text="sentences", pretrained=str(tmp_path)))


def test_walks_step_with_the_papers_chances():
    """From 0 to 1, the next node may be 0 (back), 2 (also next to 0) or 3 (further out, and twice as heavy)."""
    graph = Sparse.from_dense(np.float32([[0, 1, 1, 0], [1, 0, 1, 2], [1, 1, 0, 0], [0, 2, 0, 0]]))
    walks = np.zeros((40_000, 3), np.int32)
    walk(graph, np.append(0, np.cumsum(graph.values, dtype=float)), 0.5, 3.0, np.random.default_rng(0), walks)
    third = walks[walks[:, 1] == 1, 2]
    np.testing.assert_allclose(np.bincount(third) / len(third), np.array([0.5, 0, 1, 6]) / 7.5, atol=0.01)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=20), st.data())
def test_seen_items_are_marked_as_a_set_would(items, draws):
    ends = st.tuples(st.integers(0, 1), st.integers(1, len(items)))
    starts, stops = np.array(draws.draw(st.lists(ends, min_size=1, max_size=8))).T.copy()
    out = np.empty((len(starts), 5), np.bool_)
    mark_unseen(np.int32(items), starts, stops, np.int32([0, 1, 2, 3, 4, -1, -1, -1, -1, -1]), out)
    assert out.tolist() == [[item not in items[a:b] for item in range(5)] for a, b in zip(starts, stops, strict=True)]


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=30), st.integers(1, 40))
def test_sampling_chances_add_up(weights, count):
    chances = _inclusion_chances(np.float32(weights), count)
    assert chances.max() <= 1
    assert chances.sum() == pytest.approx(min(count, np.count_nonzero(weights)))


def test_the_index_is_nearly_exact_and_honours_every_exclusion():
    rng = np.random.default_rng(0)
    users = rng.integers(1500, size=60_000)
    data = matinee.read(pl.DataFrame({"user": users, "item": users % 30 * 100 + rng.integers(100, size=len(users))}))
    exact, rough = (ALS(factors=32, index=index).fit(data) for index in ("exact", "approximate"))
    queries = data.queries(np.arange(200, dtype=np.int32))
    assert rough.learned["cells"].probes < len(rough.learned["cells"].centres) / 4
    for allowed in (None, np.arange(3000) % 3 == 0, np.arange(3000) % 200 == 0):
        wanted, found = (model.retrieve(queries, 10, allowed).items for model in (exact, rough))
        assert (found[:, :, None] == wanted[:, None]).any(axis=2).mean() > 0.9
        assert (found >= 0).all()
        assert allowed is None or allowed[found].all()
        assert not queries.history.matrix(queries.history.values).holds(np.arange(200)[:, None], found).any()


@pytest.mark.parametrize("name", ["als", "node2vec"])
def test_exported_embeddings_give_the_scores(cli, data, tmp_path, name):
    model = matinee.train(data, name)
    model.save(tmp_path / "model")
    for side in ("items", "users"):
        cli("embeddings", tmp_path / "model", "--of", side, "--out", tmp_path / f"{side}.parquet")
    items, users = (dict(pl.read_parquet(tmp_path / f"{side}.parquet").rows()) for side in ("items", "users"))
    for item, score in model.recommend(7)["item", "score"].rows():
        assert np.dot(users["7"], items[item]) == pytest.approx(score, abs=1e-4)


def test_useless_sources_are_dropped_but_content_stays():
    films = worlds.films().with_columns(pl.col("genres", "plot").shuffle(seed=0))
    data = matinee.read(worlds.clubs(900), items=films)
    model, quick = matinee.train(data), matinee.train(data, effort="quick")
    kept = {part.source: part.kept for part in model.validation.contributions}
    assert set(model.model.parts) == {name for name in kept if kept[name]}
    assert kept["content"]
    assert not all(kept.values())
    assert "two-tower" in kept
    assert "two-tower" not in quick.validation.sources
    assert share_to_taste(model) > 0.95


def test_jax_says_in_one_line_that_a_gpu_fails_and_nothing_of_an_unused_one(caplog):
    logger = logging.getLogger("jax._src.xla_bridge")
    logger.warning("An NVIDIA GPU may be present on this machine, but a CUDA-enabled jaxlib is not installed.")
    logger.error("Jax plugin configuration error: %s", "cuda", exc_info=RuntimeError("no driver"))
    assert [(record.getMessage(), record.exc_info) for record in caplog.records] == [
        ("The GPU cannot be used: no driver", None)
    ]
