"""RecTools' SASRec on FOLDER/train.csv. It runs in an environment of its own, since it needs NumPy 1."""

import sys
import time
from pathlib import Path

import pandas as pd
from pytorch_lightning import Trainer
from rectools.dataset import Dataset
from rectools.models import SASRecModel

EPOCHS = 10


def trainer() -> Trainer:
    return Trainer(max_epochs=EPOCHS, logger=False, enable_checkpointing=False, enable_progress_bar=False)


folder = Path(sys.argv[1])
log = pd.read_csv(folder / "train.csv").rename(columns={"user": "user_id", "item": "item_id"})
# Row numbers as times keep equal times in their file order.
data = Dataset.construct(log.assign(weight=1, datetime=pd.to_datetime(log.index, unit="s")))
model = SASRecModel(n_factors=64, n_heads=2, session_max_len=100, batch_size=32, lr=0.003, get_trainer_func=trainer)
start = time.perf_counter()
model.fit(data)
seconds = time.perf_counter() - start
picks = model.recommend(log["user_id"].unique(), data, k=10, filter_viewed=True)
picks.rename(columns={"user_id": "user", "item_id": "item"}).to_csv(folder / "picks.csv", index=False)
print(seconds)
