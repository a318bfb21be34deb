"""Measures, splits, comparisons, the report and tuning."""

import json
import re
import tomllib
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import matinee
from matinee.kernels.sparse import Sparse
from matinee.models import Model
from matinee.validation import measures
from matinee.validation.splits import Split
from matinee.validation.statistics import Bootstrap
from tests import worlds


@given(st.permutations(range(12)), st.sets(st.integers(0, 11), min_size=1, max_size=11), st.integers(2, 12))
def test_measures_agree_with_scikit_learn(order, wanted, k):
    truth, scores = np.isin(np.arange(12), list(wanted)), -np.argsort(order)
    row = Sparse.from_dense(truth[None].astype(np.float32))
    found = {name: values[0] for name, values in measures.accuracy(np.int32([order[:k]]), row).items()}
    assert found["ndcg"] == pytest.approx(metrics.ndcg_score([truth], [scores], k=k))
    assert found["recall"] == pytest.approx(metrics.recall_score(truth, scores > -k))
    assert found["precision"] == pytest.approx(metrics.precision_score(truth, scores > -k))
    first = 1 + min(order.index(item) for item in wanted)
    assert (found["mrr"], found["hit_rate"]) == ((1 / first, 1) if first <= k else (0, 0))
    whole = measures.accuracy(np.int32([order]), row)["map"][0]
    assert whole == pytest.approx(metrics.average_precision_score(truth, scores))


def test_variety_worked_by_hand():
    genres = Sparse.from_dense(np.float32([[1, 0], [1, 0], [0, 1], [0, 1]]))
    wanted, audiences = Sparse.from_dense(np.float32([[0, 0, 1, 0]])), np.float32([7, 3, 1, 0])
    found = measures.variety(np.int32([[0, 1, 2]]), wanted, audiences, 7, genres)
    assert found == pytest.approx({"coverage": 0.75, "novelty": 1, "diversity": 2 / 3, "popularity_bias": 14 / 6})


def test_the_bootstrap_matches_theory_and_counts_users_not_visits():
    rng = np.random.default_rng(0)
    values = rng.normal(size=400)
    bootstrap = Bootstrap(np.arange(400).repeat(5), 0)
    assert np.ptp(bootstrap.interval(values.repeat(5))) == pytest.approx(2 * 1.96 / 20, rel=0.1)
    shifted = (values - values.mean() + 1.96 * values.std() / 20).repeat(5)
    assert bootstrap.p_value(shifted, np.zeros(2000)) == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("split", ["time", "last", "random", "folds", "users", "items"])
def test_no_split_leaks_what_it_asks_for(data, split):
    exams = list(Split(split=split).exams(data))
    for trial, askers, hidden, _ in exams:
        fitted, history = (each.matrix(each.values) for each in (trial.data.events, trial.queries.history))
        assert not fitted.holds(trial.queries.users[trial.wanted.rows], trial.wanted.indices).any()
        assert not history.holds(trial.wanted.rows, trial.wanted.indices).any()
        assert not fitted.holds(askers.users[hidden.rows], hidden.items).any()
    assert split != "time" or trial.queries.moments.min() > trial.data.newest
    assert split != "users" or not trial.data.events.lengths[askers.users].any()
    assert split != "items" or not trial.data.audiences[hidden.items].any()
    assert split != "folds" or sum(len(exam.hidden.items) for exam in exams) == len(data.events.items)


def test_own_files_and_another_systems_lists():
    """a's one like is found, b has only a dislike and is skipped, and c has no list."""
    train = worlds.log("user,item,rating a,1,5 b,2,5 c,2,1")
    test = worlds.log("user,item,rating a,3,5 a,4,1 b,1,1 c,9,4")
    theirs = pl.DataFrame({"user": "a", "item": [3, 4, 1, 77], "rank": [4, 2, 1, 3]})
    found = matinee.evaluate(train, [], test=test, lists={"theirs": theirs})
    row = found.table.filter(model="theirs").row(0, named=True)
    assert (found.visits, found.skipped_users) == (2, 1)
    assert [row[name] for name in ("precision", "mrr", "ndcg")] == pytest.approx([0.1 / 2, 1 / 3 / 2, 0.5 / 2])


def test_test_rows_do_not_change_what_is_learned():
    log = worlds.clubs()
    tests = (pl.DataFrame({"user": range(100), "item": item, "rating": 5}) for item in (0, 79))
    lists = [matinee.evaluate(log, "ease", test=test) for test in tests]
    common = [
        dict(zip(each.exams[0].trial.queries.users, each.answers["ease"][0].lists.tolist(), strict=True))
        for each in lists
    ]
    assert all(common[0][user] == common[1][user] for user in common[0].keys() & common[1].keys())


class Indifferent(Model):
    name: ClassVar[str] = "indifferent"

    def _fit(self, data, workers):
        pass

    def _score(self, queries):
        return np.zeros((len(queries), queries.history.width), np.float32)


def test_equal_scores_are_no_better_than_chance():
    rng = np.random.default_rng(0)
    log = pl.DataFrame({"user": np.arange(6000) % 600, "item": rng.zipf(1.5, 6000) % 1000})
    quality = dict(matinee.evaluate(log, Indifferent()).table["model", "ndcg"].rows())
    assert quality["indifferent"] < quality["popular"] / 4


@pytest.fixture(scope="module")
def compared():
    films = worlds.films().with_columns(title="<img src=x onerror=alert(1)> " + pl.col("title"))
    models = {"auto": "auto", "<b>$ease$": "ease", "broken": matinee.models.SGD(learning_rate=10)}
    return matinee.evaluate(matinee.read(worlds.clubs(), items=films), models)


def test_a_comparison_ranks_the_models_and_reports_a_failure(compared):
    rows = {row["model"]: row for row in compared.to_dicts()}
    assert compared.ranking[:2] == ["auto", "<b>$ease$"]
    assert rows["auto"]["ndcg_low"] > rows["popular"]["ndcg_high"]
    assert rows["popular"]["p_value"] < 0.01
    assert rows["auto"]["mae"] < rows["auto"]["rmse"] < 2
    assert rows["auto"]["sources"][-1] == {"source": "all together", "recall": pytest.approx(1, abs=0.05)}
    assert sum(part["visits"] for part in rows["auto"]["segments"] if "items" not in part["segment"]) == compared.visits
    assert "diverged" in rows["broken"]["error"]


def test_the_report_is_self_contained_and_keeps_markup_as_text(compared, tmp_path):
    compared.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("<svg") == 8
    assert "&lt;img src=x" in page
    assert "&lt;b&gt;$ease$" in page
    assert not re.search(r"""<(img|script|link)|<b>\$|(src|href)=["'](?!#)""", page)


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    worlds.clubs().write_csv("log.csv")
    return "log.csv"


def test_a_saved_split_lets_another_system_compete(cli, log):
    own = cli("evaluate", log, "--model", "ease", "--split", "last", "--save-split", "split", "--json").out
    cli("train", "split/train.parquet", "--model", "ease", "--out", "model")
    cli("recommend", "model", "--all", "--out", "theirs.csv")
    both = cli(
        "evaluate",
        "split/train.parquet",
        "--test",
        "split/test.parquet",
        "--model",
        "als",
        "--lists",
        "theirs.csv",
        "--json",
    ).out
    quality = {row["model"]: row["ndcg"] for row in json.loads(own) + json.loads(both)}
    assert quality["theirs.csv"] == pytest.approx(quality["ease"], abs=0.005)
    assert "NDCG@5" in cli("evaluate", log, "--model", "als", "-k", 5).out


def test_tuning_mends_a_bad_setting_and_train_takes_the_file(cli, log, tmp_path):
    (tmp_path / "start.toml").write_text(
        'model = "transitions"\nrecency = 1.0\nbackward = 1.0\n[rules]\nexclude = [5]\n'
    )
    cli("tune", log, "--model", "start.toml", "--set", "window=4", "--runs", 25, "--out", "best.toml")
    best = tomllib.loads((tmp_path / "best.toml").read_text())
    assert best["window"] == 4
    assert best["backward"] < 0.6
    assert best["rules"] == {"exclude": ["5"]}
    cli("train", log, "--model", "best.toml", "--out", "model")
    assert matinee.load("model").model.backward == best["backward"]


def test_an_interrupted_search_leaves_its_best(data, tmp_path):
    seen = []

    def report(best):
        seen.append(best)
        if best.runs == 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        matinee.tune(data, "als-ratings", out=tmp_path / "best.toml", report=report)
    assert 0 < -seen[-1].quality < -seen[0].quality
    assert dict(matinee.train(data, tmp_path / "best.toml").model) == dict(seen[-1].model)
