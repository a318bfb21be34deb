"""A safetensors file, opened as a memory map so that processes share it and only what is used is read."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from matinee.recommender.state import Arrays

_KINDS = {"F": "<f", "I": "<i", "U": "<u"}


def mapped(path: Path) -> Arrays:
    """The library's own loader copies. This map is copy-on-write, since Numba compiles again for read-only arrays."""
    whole = np.asarray(np.memmap(path, np.uint8, "c"))
    start = 8 + int(whole[:8].view("<u8")[0])
    arrays = {}
    for name, entry in json.loads(whole[8:start].tobytes()).items():
        kind, (first, stop) = entry["dtype"], entry["data_offsets"]
        dtype = "?" if kind == "BOOL" else f"{_KINDS[kind[0]]}{int(kind[1:]) // 8}"
        arrays[name] = whole[start + first : start + stop].view(dtype).reshape(entry["shape"])
    return arrays
