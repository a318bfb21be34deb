"""The model folder: a manifest that names the data files in use.

A save writes new data files beside the old ones and then replaces the manifest, which is one atomic step.
So whenever it is interrupted, the folder holds either the old model or the new one, whole.
"""

from __future__ import annotations

import json
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import safetensors.numpy

from matinee import files
from matinee.data.dataset import FACTS, Dataset
from matinee.data.ids import Ids
from matinee.errors import MatineeError
from matinee.models import Model
from matinee.pipeline.rules import Rules
from matinee.recommender import arrays, state

FORMAT = "matinee-model"
VERSION = 1
MANIFEST = "manifest.json"

_LOCK = ".matinee.lock"
_PARTS = "arrays|users|items|added|listed|described|withdrawn|forgotten"
_DATA_FILE = re.compile(rf"({_PARTS})-[0-9a-f]{{8}}\.(safetensors|parquet)")
_DRAFT = re.compile(rf"\.({_PARTS}|manifest)\..*{re.escape(files.PARTIAL)}")
_ID = "id"


class Saved(NamedTuple):
    """`kept` is what the shelf has worked out, and `since` holds the tables of what has happened since training."""

    data: Dataset
    model: Model
    kept: dict[str, Any]
    rules: Rules
    since: dict[str, pl.DataFrame]


class Packed(NamedTuple):
    """The same as plain values, arrays and tables."""

    tree: Any
    arrays: state.Arrays
    tables: dict[str, pl.DataFrame]


def pack(saved: Saved) -> Packed:
    data, model, kept, rules, since = saved
    content = {"model": model, "kept": kept, "rules": rules.model_dump(mode="json", exclude_defaults=True)}
    content |= {"events": data.events, "origin": data.origin, "facts": {name: getattr(data, name) for name in FACTS}}
    sides = {"users": _with_ids(data.users, data.people), "items": _with_ids(data.items, data.catalogue)}
    return Packed(*state.pack(content), sides | since)


def unpack(packed: Packed) -> Saved:
    content, since = state.unpack(packed.tree, packed.arrays), dict(packed.tables)
    users, items = since.pop("users"), since.pop("items")
    events, origin = content["events"], content["origin"]
    data = Dataset(Ids(users[_ID]), Ids(items[_ID]), events, items.drop(_ID), users.drop(_ID), origin)
    return Saved(data.knowing(**content["facts"]), content["model"], content["kept"], Rules(**content["rules"]), since)


def check_target(folder: Path) -> None:
    """Refuse a path that holds anything but a model, or what an interrupted save left of one."""
    if not folder.exists():
        parent = next(parent for parent in folder.absolute().parents if parent.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise MatineeError(f"{folder} cannot be created in {parent}. Choose another place.")
    elif not folder.is_dir():
        raise MatineeError(f"{folder} is a file. A model is saved as a folder, so choose another name.")
    elif any(folder.iterdir()) and not _is_ours(folder):
        raise MatineeError(f"{folder} is not a model folder, so it is left as it is. Choose a new or empty folder.")


def _is_ours(folder: Path) -> bool:
    with suppress(OSError, ValueError, AttributeError):
        return bool(json.loads((folder / MANIFEST).read_bytes()).get("format") == FORMAT)
    return (folder / _LOCK).exists()


def save(folder: Path, saved: Saved) -> None:
    from filelock import FileLock

    check_target(folder)
    tree, named, tables = pack(saved)
    writers: dict[str, Callable[[Path], Any]] = {
        "arrays.safetensors": lambda path: safetensors.numpy.save_file(named, path),
        **{f"{name}.parquet": table.write_parquet for name, table in tables.items()},
    }
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK, preserve_lock_file=True), files.scratch(files.draft_of(folder / "arrays")) as drafts:
        drafts.mkdir()
        written = {name.partition(".")[0]: _write(drafts / name, write) for name, write in writers.items()}
        for name in written.values():
            (drafts / name).replace(folder / name)
        files.sync(folder)
        manifest = {"format": FORMAT, "version": VERSION, "files": written, "checksum": _digest(tree), "content": tree}
        with files.replacing(folder / MANIFEST) as draft:
            draft.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        _sweep(folder, set(written.values()))


def _with_ids(ids: Ids, attributes: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([ids.names.alias(_ID), *attributes.get_columns()])


def _write(path: Path, write: Callable[[Path], Any]) -> str:
    """Write a file under a name that holds its checksum."""
    with files.replacing(path) as draft:
        draft.touch()
        mode = draft.stat().st_mode
        write(draft)
        draft.chmod(mode)  # safetensors makes its files private, whatever the umask.
    return path.replace(path.with_stem(f"{path.stem}-{_checksum(path)}")).name


def _sweep(folder: Path, kept: set[str]) -> None:
    for path in folder.iterdir():
        if path.name not in kept and (_DATA_FILE.fullmatch(path.name) or _DRAFT.fullmatch(path.name)):
            with suppress(PermissionError):  # Windows keeps a file that is mapped. The next save takes it.
                files.remove(path)


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"


def _digest(tree: Any) -> str:
    return f"{zlib.crc32(json.dumps(tree, sort_keys=True).encode()):08x}"


def load(folder: Path) -> Saved:
    manifest = _manifest(folder)
    try:
        return _open(folder, manifest)
    except (OSError, KeyError, TypeError, ValueError) as error:
        if _manifest(folder) != manifest:  # A save finished meanwhile, and took the old files away.
            return load(folder)
        cause = f"{Path(error.filename).name} is missing" if isinstance(error, FileNotFoundError) else error
        raise _damaged(folder, cause) from None


def version_of(folder: Path) -> str:
    """A short name that changes whenever the folder's model does."""
    manifest = _manifest(folder)
    return _digest([manifest.get("checksum"), manifest.get("files")])


def _damaged(folder: Path, cause: object) -> MatineeError:
    return MatineeError(f"The model in {folder} is damaged: {cause}. Restore it from a copy, or train it again.")


def _manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        problem = f"has no {MANIFEST}, so it is not a model folder" if folder.exists() else "does not exist"
        raise MatineeError(f"{folder} {problem}. Make one with: matinee train EVENTS --out {folder}")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (ValueError, RecursionError):
        raise _damaged(folder, f"{MANIFEST} is not JSON") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT or type(manifest.get("version")) is not int:
        raise MatineeError(f"{folder} is not a model folder: its {MANIFEST} is not one that Matinee wrote.")
    if manifest["version"] > VERSION:
        raise MatineeError(
            f"{folder} has the newer format version {manifest['version']}, and this release reads up to {VERSION}. "
            "Upgrade Matinee."
        )
    return manifest


def _open(folder: Path, manifest: dict[str, Any]) -> Saved:
    if _digest(manifest["content"]) != manifest["checksum"]:
        raise ValueError(f"{MANIFEST} has been changed")
    paths = {part: folder / name for part, name in manifest["files"].items()}
    for path in paths.values():
        if path.parent != folder or not path.stem.endswith(_checksum(path)):
            raise ValueError(f"{path.name} does not match its checksum")
    tables = {part: pl.read_parquet(path, glob=False) for part, path in paths.items() if part != "arrays"}
    return unpack(Packed(manifest["content"], arrays.mapped(paths["arrays"]), tables))
