"""What passes from stage to stage: a score for every picture, worked out only where it matters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from tgir.arrays import Array, Floats, Ints, Mask
from tgir.pictures.boxes import Box, area
from tgir.search import parameters
from tgir.search.encoding import PictureFeatures, QueryFeatures
from tgir.search.gains import Gains
from tgir.search.gallery.gallery import VectorIndex
from tgir.search.selection import best_allowed, best_of
from tgir.search.verdicts import Verdict
from tgir.search.verification.judgement import Background, Judgement
from tgir.search.verification.pairs import PairEvidence

Locator = Callable[[int, tuple[int, int]], Box | None]
"""A function from a position and its frame's size to the query's normalised box there, if any."""


class Similarity(ABC):
    """A retriever's score of each picture for one query."""

    @abstractmethod
    def of(self, positions: Ints) -> Floats:
        """Return the exact similarities of the pictures at these positions."""

    @abstractmethod
    def nearest(self, k: int, allowed: Mask | None = None, or_more: bool = False) -> Ints:
        """Return the positions of up to `k` allowed pictures, the most similar first.

        With `or_more`, any further ones that are already known may follow.
        """


@dataclass(frozen=True)
class Scanned(Similarity):
    """A similarity that has been computed for every position."""

    scores: Floats

    def of(self, positions: Ints) -> Floats:
        """Look up the scores at these positions."""
        return self.scores[positions]

    def nearest(self, k: int, allowed: Mask | None = None, or_more: bool = False) -> Ints:
        """Return the `k` allowed positions with the highest scores, best first."""
        return best_allowed(self.scores, k, allowed)


class Equal(Similarity):
    """The similarity of a mere listing, in which all `count` pictures tie."""

    def __init__(self, count: int) -> None:
        self._count = count

    def of(self, positions: Ints) -> Floats:
        """Return 1 for each position."""
        return np.ones(len(positions), np.float32)

    def nearest(self, k: int, allowed: Mask | None = None, or_more: bool = False) -> Ints:
        """Return the first `k` allowed positions."""
        return np.arange(min(k, self._count)) if allowed is None else np.flatnonzero(allowed)[:k]


class Cosine(Similarity):
    """A picture's cosine with the best of a query's vectors, which is computed on demand.

    The vectors are the query's augmentations, and all but the first pay the `penalty`. One
    unfiltered k-NN search to `depth` is kept, as it answers most later calls of `nearest`.
    """

    def __init__(
        self, vectors: VectorIndex, queries: Floats, penalty: float = 0, depth: int = 0
    ) -> None:
        self.vectors, self.queries, self.penalty, self.depth = vectors, queries, penalty, depth
        self._known: Ints | None = None

    def of(self, positions: Ints) -> Floats:
        """Compute each picture's best cosine with the query's vectors, less any penalty."""
        best, *others = (self.vectors.cosines(query, positions) for query in self.queries)
        for cosines in others:
            best = np.maximum(best, cosines - np.float32(self.penalty))
        return best

    def nearest(self, k: int, allowed: Mask | None = None, or_more: bool = False) -> Ints:
        """Return the nearest allowed positions, from the kept k-NN search if that holds enough."""
        if self._known is None:
            self.batched_knn([self])
        known = self._known if self._known is not None else np.empty(0, np.int64)
        known = known if allowed is None else known[allowed[known]]
        available = len(self.vectors) if allowed is None else np.count_nonzero(allowed)
        if len(known) >= min(k, available):
            return known if or_more else known[:k]
        return self._best(self.vectors.nearest(self.queries, k, allowed)[0], k)

    @staticmethod
    def batched_knn(batch: Sequence["Cosine"]) -> None:
        """Run the k-NN search that each of these keeps, in one pass over their shared gallery."""
        if batch := [each for each in batch if each.depth]:
            depth, queries = max(each.depth for each in batch), [each.queries for each in batch]
            found, _ = batch[0].vectors.nearest(np.concatenate(queries), depth)
            ends = np.cumsum([len(rows) for rows in queries])
            for each, own in zip(batch, np.split(found, ends[:-1]), strict=True):
                each._known = each._best(own, depth)

    def _best(self, found: Ints, k: int) -> Ints:
        positions = np.unique(found[found >= 0])
        return positions[np.argsort(-self.of(positions), kind="stable")[:k]]


@dataclass(frozen=True)
class ShortList:
    """The pictures that were verified first for a query, against which late hits are measured."""

    query: QueryFeatures
    picture: PictureFeatures
    similarity: Similarity
    """The similarity by which they were chosen."""
    positions: Ints
    evidence: PairEvidence
    background: Background
    """What the query reaches with them by chance."""
    judgement: Judgement
    done: Ints
    """All the positions that have been verified so far, late hits included."""
    score_to_beat: float | None = None
    """The verification score over which a picture gains, or None if none gains."""
    weight: float = 1
    """The factor by which later stages have scaled those gains."""

    @cached_property
    def is_other(self) -> Mask:
        """Which of the positions are not the query's own record."""
        return ~self.query.is_own(self.positions)

    def scaled(self, factor: float) -> Self:
        """Return a copy whose late hits gain `factor` times as much."""
        return replace(self, weight=self.weight * factor)

    def locator(self, boxes: Mapping[int, Box]) -> Locator:
        """Offer the query's boxes by position. A whole picture's is shown only if it is small."""
        largest = np.inf if self.query.asked.is_region else parameters.LARGEST_BOXED_PART
        shown = {position: box for position, box in boxes.items() if area(box) <= largest}
        return lambda position, _: shown.get(position)


@dataclass(frozen=True)
class Candidates:
    """A query's ranking so far. A picture scores `weight` times its similarity, plus its gain."""

    similarity: Similarity
    allowed: Mask
    """Which pictures may be hits."""
    weight: float = 1
    gains: Gains = field(default_factory=Gains)
    short_lists: Sequence[ShortList] = ()
    """What verification has done, for each wanted picture of the query."""
    verdicts: Sequence[Verdict] = ()
    locators: Sequence[Locator] = ()
    """The sources of a hit's box. The first that has one gives it."""
    demoted: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The positions that come last, after all that are allowed."""
    named: Mask | None = None
    """Which pictures the words or the filter name, however far down they rank."""

    def scores(self, positions: Ints) -> Floats:
        """Return the current scores of these pictures."""
        scores = np.float32(self.weight) * self.similarity.of(positions)
        return scores + self.gains.of(positions)

    def among(self, pictures: Mask) -> Self:
        """Return a copy in which only these pictures may be hits."""
        return replace(
            self,
            allowed=self.allowed & pictures,
            demoted=self.demoted[pictures[self.demoted]],
            named=None if self.named is None else self.named & pictures,
        )

    def with_gains(self, gains: Array, positions: Ints) -> Self:
        """Return a copy with `gains`, which are 0 or more, added to these pictures' scores."""
        return replace(self, gains=self.gains.plus_some(gains, positions))

    def with_evidence(self, values: Floats, weight: float) -> Self:
        """Return a copy with `weight` times its value added to every picture's score."""
        return replace(self, gains=self.gains.plus_everyone(values, weight))

    def with_verdict(self, verdict: Verdict) -> Self:
        """Return a copy with one more verdict. A hit gets the strongest that holds for it."""
        return replace(self, verdicts=(*self.verdicts, verdict))

    def scaled(self, factor: float) -> Self:
        """Return a copy with every score so far multiplied by `factor`."""
        return replace(
            self,
            weight=self.weight * factor,
            gains=self.gains.scaled(factor),
            short_lists=[listed.scaled(factor) for listed in self.short_lists],
        )

    def best(self, k: int) -> tuple[Ints, Floats]:
        """Return the positions and scores of the best `k` pictures, best first.

        Beyond the nearest, only the pictures whose gain could win them a place are scored.
        """
        positions = self.similarity.nearest(k, self.allowed, or_more=True)
        if len(positions) and self.gains:
            cosines = self.weight * self.similarity.of(positions)
            to_beat = np.sort(cosines + self.gains.of(positions))[-min(k, len(positions))]
            contenders = self.gains.contenders(to_beat - cosines.min())
            positions = np.union1d(positions, contenders[self.allowed[contenders]])
        positions, scores = best_of(positions, self.scores(positions), k)
        last = self.demoted[: k - len(positions)]
        lowest = np.full(len(last), scores.min(initial=-1), np.float32)  # No cosine is under -1.
        return np.append(positions, last), np.append(scores, lowest)
