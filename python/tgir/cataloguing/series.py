"""Grouping a donation's scans into series, so that one decision can serve many.

Scans come in one by one, in the order of their names. Two are linked if they are verified as the
same place, if they match the same record, or if they follow each other and look much alike. A
series is a connected group, found by union-find.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from tgir.arrays import Array, Floats
from tgir.cataloguing import parameters
from tgir.cataloguing.evidence import Evidence
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS
from tgir.search.candidates import ShortList
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import PLACES
from tgir.search.verification.judgement import Resemblance, judge
from tgir.search.verification.pairs import verify_pairs

VERIFIED_COLUMNS = LOCAL_DESCRIPTORS, ASPECT, PLACES.name


class _Scan(NamedTuple):
    number: int
    descriptor: Floats
    column: Callable[[str], Array]
    background_strength: float


class Series:
    """The series among the scans that have been added so far, each under a number of its own."""

    def __init__(self) -> None:
        self._groups: scipy.cluster.hierarchy.DisjointSet[int] = (
            scipy.cluster.hierarchy.DisjointSet()
        )
        self._recent: deque[_Scan] = deque(maxlen=parameters.SERIES_REACH)
        self._first_with_match: dict[int, int] = {}

    def add(self, number: int, gallery: Gallery, evidence: Evidence) -> None:
        """Link one more scan to the earlier ones."""
        self._groups.add(number)
        if not (listed := evidence.short_list) or listed.picture.is_blank:
            return
        for match in evidence.matches:
            if not match.is_on_page:
                self._groups.merge(number, self._first_with_match.setdefault(match.key, number))
        descriptor = evidence.query.descriptors[0]
        if self._recent:
            cosines = np.stack([each.descriptor for each in self._recent]) @ descriptor
            is_next = self._recent[-1].number == number - 1
            if is_next and cosines[-1] >= _least_cosine(gallery, evidence.query, listed):
                self._groups.merge(number, number - 1)
            nearest = [
                self._recent[at] for at in np.argsort(-cosines)[: parameters.SERIES_CANDIDATES]
            ]
            for other in self._same_place(gallery, evidence, nearest):
                self._groups.merge(number, other)
        # Only the columns are kept, and not the scan's pixels.
        columns = {name: listed.evidence.query(name)[:1] for name in VERIFIED_COLUMNS}
        strength = float(listed.background.strength)
        self._recent.append(_Scan(number, descriptor, columns.__getitem__, strength))

    def numbers(self, count: int) -> list[int]:
        """Return the series of each of the first `count` scans, counted from 1 as they come."""
        numbers: dict[int, int] = {}
        for at in range(count):  # A scan that could not be read is a series of its own.
            self._groups.add(at)
        return [numbers.setdefault(self._groups[at], len(numbers) + 1) for at in range(count)]

    @staticmethod
    def _same_place(gallery: Gallery, evidence: Evidence, others: list[_Scan]) -> list[int]:
        """Judge pairs of scans as a search would, against their backgrounds in the archive."""
        listed = evidence.short_list
        assert listed

        def theirs(name: str) -> Array:
            return np.concatenate([each.column(name) for each in others])

        def ours(name: str) -> Array:
            return listed.evidence.query(name)[:1]

        found = verify_pairs(ours, theirs, background=listed.evidence.similarities)
        cosines = theirs(PLACES.name).astype(np.float32) @ ours(PLACES.name)[0]
        judgement = judge(
            Resemblance(found.similarities, found.coherence, cosines),
            found.fits.inliers,
            ours=listed.background,
            theirs=np.array([each.background_strength for each in others], np.float32),
            gallery_size=evidence.query.visible_count(gallery),
        )
        return [each.number for each, same in zip(others, judgement.is_same, strict=True) if same]


def _least_cosine(gallery: Gallery, query: QueryFeatures, listed: ShortList) -> float:
    """Return the cosine at which a scan joins the one before. All are higher in a small archive."""
    sample = np.setdiff1d(query.visible_sample(gallery, parameters.REFERENCE_PICTURES), query.own)
    if not len(sample):
        return np.inf
    usual = np.quantile(listed.similarity.of(sample), parameters.SERIES_QUANTILE)
    return max(parameters.SERIES_COSINE, float(usual))
