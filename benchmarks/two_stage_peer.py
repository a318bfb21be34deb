"""RecTools' two-stage model on FOLDER/train.csv. It runs in an environment of its own, since it needs NumPy 1."""

import sys
import time
from pathlib import Path

import pandas as pd
from catboost import CatBoostClassifier
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from rectools import models
from rectools.dataset import Dataset
from rectools.model_selection import LastNSplitter
from rectools.models import ranking

folder, threads = Path(sys.argv[1]), int(sys.argv[2])
log = pd.read_csv(folder / "train.csv").rename(columns={"user": "user_id", "item": "item_id"})
start = time.perf_counter()
data = Dataset.construct(log.assign(weight=1, datetime=pd.to_datetime(log["timestamp"], unit="s")))
sources = [
    models.EASEModel(500, num_threads=threads),
    models.ImplicitALSWrapperModel(AlternatingLeastSquares(64, 30, 5, num_threads=threads, random_state=0)),
    models.ImplicitItemKNNWrapperModel(CosineRecommender(100, num_threads=threads)),
    models.PopularModel(),
]
generators = [ranking.CandidateGenerator(source, 30, True, True, 0, 100) for source in sources]
trees = CatBoostClassifier(iterations=200, thread_count=threads, verbose=False, allow_writing_files=False)
model = ranking.CandidateRankingModel(generators, LastNSplitter(5), ranking.CatBoostReranker(trees)).fit(data)
picks = model.recommend(log["user_id"].unique(), data, k=10, filter_viewed=True)
seconds = time.perf_counter() - start
picks.rename(columns={"user_id": "user", "item_id": "item"}).to_csv(folder / "picks.csv", index=False)
print(seconds)
