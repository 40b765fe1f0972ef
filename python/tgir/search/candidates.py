"""What passes from stage to stage: a score for every picture, worked out only where it matters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Self

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.pictures.boxes import Box
from tgir.search.gallery.gallery import VectorIndex
from tgir.search.geometry import Fits
from tgir.search.verdicts import Verdict

Locator = Callable[[int, tuple[int, int]], Box | None]
"""From a position and its frame's size, where the query lies there, in normalised coordinates."""


def best_of(positions: Ints, scores: Floats, k: int) -> tuple[Ints, Floats]:
    """Best first. Ties go to the record that was indexed first."""
    if k < len(scores):
        contenders = scores >= np.partition(scores, -k)[-k]
        positions, scores = positions[contenders], scores[contenders]
    order = np.lexsort((positions, -scores))[:k]
    return positions[order], scores[order]


class Similarity(ABC):
    """A retriever's score of each picture for one query."""

    @abstractmethod
    def of(self, positions: Ints) -> Floats:
        """Exact, for any pictures."""

    @abstractmethod
    def nearest(self, k: int, allowed: Mask | None = None, or_more: bool = False) -> Ints:
        """Up to `k` allowed positions, best first. `or_more` adds the next, if they are known."""


@dataclass(frozen=True)
class Scanned(Similarity):
    """One that is known for every position."""

    scores: Floats

    def of(self, positions: Ints) -> Floats:
        return self.scores[positions]

    def nearest(self, k: int, allowed: Mask | None = None, or_more: bool = False) -> Ints:
        positions = np.arange(len(self.scores)) if allowed is None else np.flatnonzero(allowed)
        return best_of(positions, self.scores[positions], k)[0]


class Cosine(Similarity):
    """With the best of several query vectors, of which all but the first pay a penalty."""

    def __init__(
        self, vectors: VectorIndex, queries: Floats, penalty: float = 0, depth: int = 0
    ) -> None:
        """One unfiltered k-NN search to `depth` mostly answers all later questions."""
        self.vectors, self.queries, self.penalty, self.depth = vectors, queries, penalty, depth
        self._known: Ints | None = None

    def of(self, positions: Ints) -> Floats:
        best, *others = (self.vectors.cosines(query, positions) for query in self.queries)
        for cosines in others:
            best = np.maximum(best, cosines - np.float32(self.penalty))
        return best

    def nearest(self, k: int, allowed: Mask | None = None, or_more: bool = False) -> Ints:
        if self._known is None:
            self.batched_knn([self])
        known = self._known if self._known is not None else np.empty(0, np.int64)
        known = known if allowed is None else known[allowed[known]]
        if len(known) >= min(
            k, len(self.vectors) if allowed is None else np.count_nonzero(allowed)
        ):
            return known if or_more else known[:k]
        return self._best(self.vectors.nearest(self.queries, k, allowed)[0], k)

    @staticmethod
    def batched_knn(batch: Sequence["Cosine"]) -> None:
        """Makes that search for all of these, in one pass over the vectors that they share."""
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
class Matches:
    """A row for each picture of a short list."""

    positions: Ints
    ways: Ints
    """The number of the query's augmentation that suits it."""
    cosines: Floats
    """Of each of the query's cells with its best match, in the cells' upright order."""
    fits: Fits


@dataclass(frozen=True)
class Candidates:
    """A picture's score is `weight` times its similarity, plus all the evidence for it."""

    similarity: Similarity
    allowed: Mask
    """The pictures that may be hits."""
    weight: float = 1
    evidence: Mapping[str, Floats] = field(default_factory=dict)
    """By the name of the stage that found it, a term for each position."""
    positions: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The short list, for stages that can afford only a few pictures."""
    matches: Matches | None = None
    """What local matching found in those."""
    reference: Matches | None = None
    """In a second look, the first short list. Scores are set against it, whatever the filter."""
    floors: Mapping[str, float] = field(default_factory=dict)
    """By stage, what a picture had to beat in that first list."""
    verdicts: Sequence[Verdict] = ()
    locate: Locator | None = None
    demoted: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """These come after all that are allowed."""
    named: Mask | None = None
    """The pictures that the words or the filter name, however far down they rank."""

    def scores(self, positions: Ints) -> Floats:
        """As they stand."""
        scores = np.float32(self.weight) * self.similarity.of(positions)
        return sum((terms[positions] for terms in self.evidence.values()), scores)

    def with_evidence(self, name: str, terms: Floats, positions: Ints | None = None) -> Self:
        """`terms` are for these positions, or for all. They add to any of that name."""
        if positions is not None:
            terms, given = np.zeros(len(self.allowed), np.float32), terms
            terms[positions] = given
        if self.reference:  # as the first look's have been weighted since, or dropped
            if name not in self.evidence:
                return self
            terms = self.evidence[name] + np.float32(self.weight) * terms
        return replace(self, evidence={**self.evidence, name: terms})

    def with_verdict(self, verdict: Verdict) -> Self:
        """The strongest that holds for a hit is given."""
        return replace(self, verdicts=(*self.verdicts, verdict))

    def scaled(self, factor: float) -> Self:
        """With every score so far multiplied by `factor`."""
        evidence = {name: terms * np.float32(factor) for name, terms in self.evidence.items()}
        return replace(self, weight=self.weight * factor, evidence=evidence)

    def best(self, k: int) -> tuple[Ints, Floats]:
        """The exact best `k`. Outside the nearest, only enough evidence can win a place."""
        positions = self.similarity.nearest(k, self.allowed, or_more=True)
        if len(positions) and self.evidence:
            cosines = self.weight * self.similarity.of(positions)
            evidence = reduce(np.add, self.evidence.values())
            to_beat = np.sort(cosines + evidence[positions])[-min(k, len(positions))]
            contenders = evidence > to_beat - cosines.min()
            contenders &= self.allowed
            contenders[positions] = True
            positions = np.flatnonzero(contenders)
        positions, scores = best_of(positions, self.scores(positions), k)
        last = self.demoted[: k - len(positions)]  # at a score that no cosine is under
        floor = np.full(len(last), scores.min(initial=-1), np.float32)
        return np.append(positions, last), np.append(scores, floor)
