"""python -m benchmarks --data FOLDER [NAME]..."""

import argparse
import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import psutil
from llvmlite.binding import get_host_cpu_name

# The pipeline comes first, since a child process's peak memory starts from its parent's.
NAMES = ("pipeline", "accuracy", "kernels", "ratings", "learned", "product", "evaluation", "service", "reading")
NAMES += ("shapes", "efforts", "sweep", "scale", "cluster")
PEERS = (
    "implicit",
    "irspack",
    "rusket",
    "similaripy",
    "cmfrec",
    "myfm",
    "scikit-surprise",
    "lenskit",
    "pyspark",
    "ray",
)
# These pin BLAS to one processor's code, which would slow every rival by a different amount.
PINS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("--data", type=Path, required=True, help="the folder of data sets; see docs/benchmarks.md")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(NAMES):
    parser.error(f"there is no benchmark {unknown.pop()}")
for pin in PINS:
    os.environ.pop(pin, None)
print(f"{platform.platform()}, {os.cpu_count()} cores, Python {sys.version.split()[0]}")
print(f"{get_host_cpu_name()}, {psutil.virtual_memory().total / 1e9:.0f} GB")
print(", ".join(f"{name} {version(name)}" for name in ("matinee", *PEERS)))
for name in (name for name in NAMES if name in (arguments.names or NAMES)):
    print(f"\n== {name}", flush=True)
    import_module(f"benchmarks.{name}").run(arguments.data)
