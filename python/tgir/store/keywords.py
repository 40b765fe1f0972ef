"""Which records hold a word."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tgir.arrays import Floats, Ints, Mask, Pixels

# BM25 for a word such as "the" would take most of a query's time, and decide nothing.
MOST_SCORED_MATCHES = 5000
QUICK_MATCHES = 200


@dataclass(frozen=True)
class Postings:
    """A rare word's keys with their BM25 scores, or else one bit for every key."""

    count: int
    keys: Ints
    bm25: Floats
    bits: Pixels | None = None

    @classmethod
    def unscored(cls, keys: Ints) -> Self:
        """For a common word. The keys are in order."""
        held = np.zeros(keys[-1] + 1, bool)
        held[keys] = True
        return cls(len(keys), np.empty(0, np.int64), np.empty(0, np.float32), np.packbits(held))

    def among(self, keys: Ints) -> Mask:
        """Of a common word, whether each of these records holds it. The keys are in order."""
        assert self.bits is not None
        held = np.unpackbits(self.bits, count=keys[-1] + 1).view(bool)
        return held[keys[0] :] if keys[-1] - keys[0] == len(keys) - 1 else held.take(keys)


def quoted(text: str) -> str:
    """So that it is never FTS5 syntax."""
    return '"' + text.replace('"', '""') + '"'


def are_common_together(words: Sequence[Postings]) -> bool:
    """Whether so many records hold them all that looking for their order would take too long."""
    bits = [each.bits for each in words if each.bits is not None]
    if not bits or len(bits) < len(words):
        return False
    length = min(map(len, bits))
    together = np.bitwise_and.reduce([each[:length] for each in bits])
    return bool(np.bitwise_count(together).sum() > MOST_SCORED_MATCHES)
