"""How long jobs report to their caller."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Progress:
    """`done` out of `total` units of `task`. `total` is None when it is not known."""

    task: str
    done: int
    total: int | None
    unit: Literal[
        "images", "queries", "recipes", "batches", "pairs", "segments", "documents", "bytes"
    ] = "images"


ProgressCallback = Callable[[Progress], None]


def silent(progress: Progress) -> None:
    """The default callback."""
