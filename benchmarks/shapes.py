"""ALS and the top ten beside their peers, on other shapes and sizes of vector than the kernels were written for."""

from pathlib import Path

from benchmarks import kernels, logs

# Events, users and items.
SHAPES = {"many users": (1_500_000, 60_000, 3000), "many items": (1_500_000, 8000, 40_000)}
FACTORS = (32, 100, 256)


def run(_: Path) -> None:
    kernels.quieten()
    for name, shape in SHAPES.items():
        bench = kernels.Bench(name, logs.generated(*shape, seed=1))
        for factors in FACTORS:
            bench.name, bench.factors, bench.seconds = f"{name}, {factors} factors", factors, 1
            bench.als()
            bench.top_ten()
