"""The default pipeline on long logs and a wide catalogue, through the command line."""

import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import polars as pl

import matinee
from benchmarks import generator, logs
from benchmarks.memory import matinee_run
from benchmarks.pipeline import latency

SIZES = {
    "10M": (10**7, 48_000, 18_000),
    "100M": (10**8, 480_000, 18_000),
    "wide": (2 * 10**7, 500_000, 10**6),
}


def generated(name: str) -> Path:
    """Kept in the temporary folder, since the longest takes two minutes to make."""
    return generator.write(Path(gettempdir(), "matinee-benchmarks", name), *SIZES[name])


def quality(model: matinee.Recommender, folder: Path) -> float:
    hidden = pl.read_parquet(folder / "hidden.parquet").cast({"user": str, "item": str})
    wanted = hidden.filter(pl.col("rating") >= 4)["user", "item"]
    visits = hidden.group_by("user", maintain_order=True).agg(pl.col("timestamp").min())
    return logs.Split(hidden, wanted, visits).ndcg(model.recommend(visits=visits))


def train(folder: Path, out: Path, *flags: object, log: Path | None = None) -> str:
    run = matinee_run("train", log or folder / "log", "--items", folder / "items.parquet", "--out", out, *flags)
    return f"{run}, NDCG@10 {quality(matinee.load(out), folder):.4f}"


def sizes(_: Path, names: tuple[str, ...] = tuple(SIZES)) -> None:
    for name in names:
        folder = generated(name)
        with TemporaryDirectory() as scratch:
            out = Path(scratch, "model")
            print(f"{name}, train: {train(folder, out)}", flush=True)
            print(f"  folder: {sum(path.stat().st_size for path in out.iterdir()) / 1e9:.2f} GB")
            print(f"  recommend, from a cold process: {matinee_run('recommend', out, '--user', 1)}")
            model = matinee.load(out)
            print(f"  one list: {latency(model)}; without reasons: {latency(model, reasons=False)}")
            picks = model.recommend(users=model.users.head(5000))["item"]
            rare = model.data.audiences[model.data.items.find(picks)] < 20
            print(f"  5,000 lists hold {picks.n_unique():,} items; {rare.mean():.1%} of picks have under 20 users")
            if name != "wide":
                print(f"  recommend --all: {matinee_run('recommend', out, '--all', '--out', Path(scratch, 'all.csv'))}")


def from_text(_: Path) -> None:
    with TemporaryDirectory() as scratch:
        pl.scan_parquet(generated("100M") / "log").sink_csv(path := Path(scratch, "log.csv"))
        print(f"100M, read from CSV: {matinee_run('inspect', path)}", flush=True)


def extremes(_: Path) -> None:
    """The wide log, where one user has 100,000 events and everyone has seen one item."""
    folder = generated("wide")
    log = pl.read_parquet(folder / "log")
    start = log["timestamp"].min()
    hoarder = pl.select(user=-1, item=pl.int_range(100_000), rating=4, timestamp=pl.int_range(100_000) * 1000 + start)
    hit = log.group_by("user").agg(item=0, rating=4, timestamp=pl.col("timestamp").min() - 1)
    with TemporaryDirectory() as scratch:
        pl.concat([log, hoarder, hit], how="vertical_relaxed").write_parquet(path := Path(scratch, "log.parquet"))
        print(f"wide, with a huge user and item: {train(folder, Path(scratch, 'model'), log=path)}")
        model = matinee.load(Path(scratch, "model"))
        model.recommend(1)
        started = time.perf_counter()
        model.recommend(-1)
        print(f"  that user's list: {time.perf_counter() - started:.2f} s", flush=True)


def stopping(_: Path) -> None:
    waits = []
    for model, seconds in (("auto", 3), ("auto", 8), ("auto", 20), ("ease", 4), ("ease", 7)):
        with TemporaryDirectory() as scratch:
            command = ["matinee", "train", generated("10M") / "log", "--model", model, "--out", f"{scratch}/model"]
            job = subprocess.Popen(
                [sys.executable, "-m", *command],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            time.sleep(seconds)
            job.send_signal(signal.SIGINT)
            started = time.perf_counter()
            waits.append(
                f"{job.wait()} after {time.perf_counter() - started:.1f} s, {len(list(Path(scratch).iterdir()))} files"
            )
    print(f"Ctrl-C: status {'; '.join(waits)}")


def run(data: Path) -> None:
    for job in (sizes, from_text, extremes, stopping):
        job(data)
