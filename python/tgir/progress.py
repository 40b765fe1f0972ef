"""The reports that long jobs send to their caller."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Progress:
    """A report of how far a long job has come, which is passed to a `progress` callback.

    Attributes:
        task: What is being done, in words that can label a progress bar.
        done: How many units of the task are finished.
        total: How many units there are in all, or None if that is not known.
        unit: What is being counted.
    """

    task: str
    done: int
    total: int | None
    unit: Literal[
        "images", "queries", "recipes", "batches", "pairs", "segments", "documents", "bytes"
    ] = "images"


ProgressCallback = Callable[[Progress], None]


def silent(progress: Progress) -> None:
    """Ignore a progress report. This is the default callback."""
