"""What verification says of a picture: which records are copies of it, or views of its place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tgir.search.candidates import ShortList
from tgir.search.encoding import QueryEncoder, QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.pipeline import SearchPipeline
from tgir.search.verdicts import is_at_least, strongest


@dataclass(frozen=True)
class Match:
    """A record that is a copy of a picture, or another view of what it shows."""

    key: int
    is_copy: bool
    score: float
    """How far the pair stands above chance."""
    is_on_page: bool
    """Whether the record has several prints, so that its cells may be about any of them."""


@dataclass(frozen=True)
class Evidence:
    """One picture with its matches, the strongest first."""

    query: QueryFeatures
    matches: Sequence[Match]
    short_list: ShortList | None


def verified(
    pipeline: SearchPipeline,
    encoder: QueryEncoder,
    gallery: Gallery,
    queries: Sequence[QueryFeatures],
) -> Iterator[Evidence]:
    """Search for each picture as far as verification, as the later stages only reorder."""
    snapshot = gallery.snapshot
    for query, found in pipeline.retrieve_and_verify(gallery, encoder, queries):
        if not found.short_lists:
            yield Evidence(query, [], None)
            continue
        listed, matches = found.short_lists[0], dict[int, Match]()
        sure = [verdict for verdict in found.verdicts if is_at_least(verdict.match, "same")]
        names = np.array([verdict.match for verdict in strongest(sure, listed.positions)])
        rows = np.flatnonzero((names != "weak") & found.allowed[listed.positions])
        scores = listed.judgement.scores
        for row in sorted(rows, key=lambda row: (names[row] != "copy", -scores[row])):
            match = Match(
                key=int(snapshot.keys[listed.positions[row]]),
                is_copy=bool(names[row] == "copy"),
                score=float(scores[row]),
                is_on_page=bool(snapshot.is_on_page[listed.positions[row]]),
            )
            matches.setdefault(match.key, match)
        yield Evidence(query, list(matches.values()), listed)
