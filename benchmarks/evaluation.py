"""Scoring a factor model over all MovieLens 1M users beside the peers' evaluators, and a minute of tuning."""

import tracemalloc
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import matinee
from benchmarks import logs
from benchmarks.timing import THREADS, race, report
from matinee.validation import measures
from matinee.validation.splits import Split
from matinee.workers import Workers


def evaluators(folder: Path) -> None:
    """Each ranks the whole catalogue for every user with 64 factors, and takes its usual measures at 10."""
    import implicit.evaluation
    import irspack
    import lenskit
    import lenskit.als
    import lenskit.metrics

    warnings.simplefilter("ignore")
    data = matinee.read(logs.as_frame(logs.public(folder, "ml-1m"))["user", "item"])
    trial = next(Split(split="random", share=0.2).exams(data)).trial
    events, users = trial.data.histories, trial.queries.users
    train = csr_matrix(events.matrix(events.values).to_scipy()).sorted_indices()
    test = csr_matrix((trial.wanted.values, (users[trial.wanted.rows], trial.wanted.indices)), train.shape)
    model = matinee.models.ALS().fit(trial.data)
    with threadpool_limits(1, "blas"):
        first = implicit.als.AlternatingLeastSquares(64, 30, 5, iterations=10, num_threads=THREADS)
        first.fit(train, show_progress=False)
    with redirect_stdout(None):
        second = irspack.IALSRecommender(train, 64, alpha0=0.2, reg=0.01, train_epochs=10, n_threads=THREADS).learn()
    third = lenskit.topn_pipeline(lenskit.als.ImplicitMFScorer(embedding_size=64, weight=4, regularization=30), n=10)
    frames = [dict(zip(("user_id", "item_id"), each.nonzero(), strict=True)) for each in (train, test)]
    third.train(lenskit.data.from_interactions_df(pd.DataFrame(frames[0])))
    truth = lenskit.data.ItemListCollection.from_df(pd.DataFrame(frames[1]), "user_id")

    def ours() -> float:
        with Workers(THREADS) as workers:
            return measures.accuracy(measures.trial_lists(model, trial, 10, workers), trial.wanted)["ndcg"].mean()

    def with_lenskit() -> float:
        analysis = lenskit.metrics.RunAnalysis(lenskit.metrics.NDCG(n=10))
        lists = lenskit.batch.recommend(third, users.tolist(), 10, n_jobs=THREADS)
        return analysis.measure(lists, truth).list_metrics().mean().iloc[0]

    evaluator = irspack.Evaluator(test, cutoff=10, n_threads=THREADS)
    rivals = {
        "matinee": ours,
        "implicit": lambda: implicit.evaluation.ranking_metrics_at_k(first, train, test, 10, False, THREADS)["ndcg"],
        "irspack": lambda: evaluator.get_score(second)["ndcg"],
        "lenskit": with_lenskit,
    }
    report("evaluating", race(rivals, 3), lambda _, quality: f"NDCG@10 {quality:.4f}")
    tracemalloc.start()
    ours()
    peak, whole = tracemalloc.get_traced_memory()[1] / 1e6, np.prod(train.shape) * 4e-6
    print(f"peak memory {peak:.0f} MB; all the scores would take {whole:.0f} MB")
    tracemalloc.stop()


def tuning(folder: Path) -> None:
    split, data = logs.public_split(folder, "ml-100k", "next")
    found = matinee.tune(data, "als", threads=THREADS)
    before, after = (
        split.ndcg(matinee.train(data, each).recommend(visits=split.visits)) for each in ("als", found.model)
    )
    print(f"a minute of tuning als, {found.runs} runs: NDCG@10 from {before:.4f} to {after:.4f}")


def run(folder: Path) -> None:
    evaluators(folder)
    tuning(folder)
