"""Files on disk or inside a zip, unpacked within a limit."""

from __future__ import annotations

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from matinee.errors import MatineeError

# An archive may unpack to this many bytes, or to this many times its own size if that is more.
ALWAYS_ALLOWED = 100_000_000
MAX_EXPANSION = 200

_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError)


class File(NamedTuple):
    """`label` names the file in messages, and `fetch` gets its bytes as stored."""

    label: str
    fetch: Callable[[], bytes]

    @classmethod
    def at(cls, path: Path) -> File:
        return cls(str(path), path.read_bytes)

    @property
    def name(self) -> str:
        return Path(self.label).name.lower().removesuffix(".gz")

    def read(self) -> bytes:
        try:
            raw = self.fetch()
            if raw.startswith(b"\x1f\x8b"):
                return self._gunzip(raw)
        except _DAMAGE as error:
            raise MatineeError(f"{self.label} cannot be unpacked: {error}.") from None
        except OSError as error:
            raise MatineeError(f"{self.label} cannot be read: {error.strerror}.") from None
        return raw

    def _gunzip(self, raw: bytes) -> bytes:
        unpacked = io.BytesIO()
        with gzip.GzipFile(fileobj=io.BytesIO(raw)) as stream:
            while unpacked.write(stream.read(1 << 24)):
                _check_expansion(self.label, len(raw), unpacked.tell())
        return unpacked.getvalue()


def _check_expansion(label: str, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_ALLOWED, MAX_EXPANSION * packed):
        raise MatineeError(f"{label} unpacks to over {MAX_EXPANSION} times its size. If you trust it, unpack it first.")


def _is_clutter(parts: tuple[str, ...]) -> bool:
    return any(part.startswith((".", "_")) for part in parts)


def unzip(raw: bytes, label: str) -> list[File]:
    """The members of a zip. `zipfile` reads no more than each declares, so the declared sizes are a true bound."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(raw))
    except zipfile.BadZipFile as error:
        raise MatineeError(f"{label} cannot be unpacked: {error}.") from None
    members = [member for member in archive.infolist() if not member.is_dir()]
    _check_expansion(label, len(raw), sum(member.file_size for member in members))
    return [
        File(f"{label}/{member.filename}", partial(archive.read, member))
        for member in members
        if not _is_clutter(PurePosixPath(member.filename).parts)
    ]


def walk(folder: Path) -> list[File]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return [File.at(path) for path in paths if not _is_clutter(path.relative_to(folder).parts)]
