"""`matinee embeddings`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import matinee
from matinee.cli import flags


def embeddings(
    folder: flags.Folder,
    out: Annotated[Path, Option(metavar="FILE", help="A .parquet or .jsonl file to write.")],
    of: Annotated[Literal["items", "users"], Option(help="Whose vectors.")] = "items",
    source: Annotated[str | None, Option(metavar="NAME", help="Which of a pipeline's sources, such as als.")] = None,
) -> None:
    """Export the vectors of the items or of the users."""
    from matinee.cli import output

    output.check_destination(out, suffixes=(".parquet", ".jsonl"))
    output.deliver([matinee.load_served(folder).embeddings(of, source=source)], out, as_json=False)
