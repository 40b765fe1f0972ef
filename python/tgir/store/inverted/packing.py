"""The flat arrays and sparse matrices of which a block is built."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
from scipy import sparse

from tgir.arrays import Array, Ints

T = TypeVar("T")


class Ragged:
    """A ragged array: a growing list of lists of integers."""

    def __init__(self) -> None:
        self._items, self._ends = array("q"), array("q", [0])

    def add(self, items: Iterable[int]) -> None:
        """Append one list."""
        self._items.extend(items)
        self._ends.append(len(self._items))

    def of(self, lists: Ints) -> tuple[Ints, Ints]:
        """Return the items of the lists with these numbers, end to end, and each item's owner.

        An owner is a place in `lists`.
        """
        ends = ints(self._ends)
        sizes = np.diff(ends)[lists]
        owners = np.arange(len(lists)).repeat(sizes)
        shifts = ends[lists + 1] - np.cumsum(sizes)
        return ints(self._items)[np.arange(len(owners)) + shifts[owners]], owners


def numbering(kind: type[T]) -> dict[T, int]:
    """Return a dictionary that gives each new key the next number, from zero."""
    return defaultdict(itertools.count().__next__)


def incidence(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a sparse matrix that is true at each pair of a row and a column."""
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape)


def packed(texts: Sequence[str]) -> tuple[Array, Ints]:
    """Return the buffer and offsets of a `Texts`. No text may hold a line break."""
    letters = as_bytes("".join(f"{text}\n" for text in texts).encode(errors="replace"))
    return letters, np.append(0, np.flatnonzero(letters == ord("\n")) + 1)


def ints(numbers: Iterable[int]) -> Ints:
    """Collect integers into an array."""
    return np.array(numbers if isinstance(numbers, array) else list(numbers), np.int64)


def as_bytes(content: bytes) -> Array:
    """View bytes as an array."""
    return np.frombuffer(content, np.uint8)
