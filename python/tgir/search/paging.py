"""The last stage of a search: from re-ranked candidates to one page, with verdicts and boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tgir.arrays import Array, Floats, Ints
from tgir.describe.columns import FRAME
from tgir.pictures.boxes import WHOLE, Box, inside, rounded
from tgir.search import parameters
from tgir.search.candidates import Candidates, Locator
from tgir.search.gallery import Gallery
from tgir.search.prints import first_of_each_record, surest_pictures
from tgir.search.request import Query, ResolvedQuery
from tgir.search.verdicts import Verdict, is_at_least, strongest
from tgir.search.verification.verifier import Verifier
from tgir.store import Snapshot, StoredRecord


@dataclass(frozen=True)
class RankedPicture:
    """A hit whose record has not been read yet."""

    position: int
    score: float
    verdict: Verdict
    locators: Sequence[Locator]

    def box(self, snapshot: Snapshot, record: StoredRecord) -> Box | None:
        """Return where the query lies in the record's scan, or else which print matched, if any."""
        own_print = print_of(snapshot, self.position, record)
        if not self.locators:
            return own_print
        x0, y0, x1, y1 = frame = frame_of(snapshot, self.position, record.size)
        frame_size = round(x1 - x0), round(y1 - y0)
        boxes = (locate(self.position, frame_size) for locate in self.locators)
        return next((rounded(inside(box, frame)) for box in boxes if box), own_print)


def print_of(snapshot: Snapshot, position: int, record: StoredRecord) -> Box | None:
    """Return the box of the print that a stored picture is, or None if it is a whole scan."""
    number = int(snapshot.print_numbers[position]) if snapshot.has_prints else 0
    # The record may be of a later commit than the snapshot.
    return record.prints[number - 1] if 0 < number <= len(record.prints) else None


def frame_of(snapshot: Snapshot, position: int, size: tuple[int, int]) -> Box:
    """Return the box of the photograph within a stored picture's scan of `size`, in pixels."""
    has_frame = FRAME in snapshot.column_names
    frame = snapshot.read(FRAME, slice(position, position + 1))[0].tolist() if has_frame else WHOLE
    return inside(frame, (0, 0, *size))


def depth_for(query: Query, end: int) -> int:
    """Return how many of the best records must be judged to find a query's first `end` hits."""
    if query.sort is not None:
        return max(end, parameters.MOST_LATE_HITS)
    return end if query.at_least == "weak" else end + parameters.JUDGED_BEYOND_PAGE


def page_of(
    gallery: Gallery, resolved: ResolvedQuery, found: Candidates, verifier: Verifier | None
) -> list[RankedPicture]:
    """Verify any late hits among the best candidates, and return the page that was asked for."""
    query, start = resolved.query, int(resolved.query.start)
    shown: set[int] = set()
    snapshot, keys = gallery.snapshot, gallery.snapshot.keys
    if verifier and found.short_lists:
        depth = min(depth_for(query, query.end), parameters.MOST_LATE_HITS)
        pictures, _ = found.best(snapshot.most_rows(depth))
        best = keys[pictures[first_of_each_record(snapshot, pictures)[:depth]]]
        if start and resolved.sort_keys is None:
            # One of this page's late hits may rise past hits of the earlier pages, which never saw
            # it. So that none is lost or repeated, work out first which hits those pages showed.
            earlier = snapshot.every_position(best[: depth_for(query, start)])
            found = verifier.verify_late_hits(gallery, found, earlier)
            shown = {keys[hit.position] for hit in _first_hits(gallery, resolved, found, start)}
        found = verifier.verify_late_hits(gallery, found, snapshot.every_position(best))
    hits = _first_hits(gallery, resolved, found, query.end)
    return [hit for hit in hits if keys[hit.position] not in shown][start - len(shown) :][: query.k]


def _first_hits(
    gallery: Gallery, resolved: ResolvedQuery, found: Candidates, end: int
) -> list[RankedPicture]:
    """Return up to `end` hits that are as sure as the query demands, in the order that it asks."""
    snapshot, depth = gallery.snapshot, depth_for(resolved.query, end)
    positions, scores = found.best(snapshot.most_rows(depth))
    if resolved.sort_keys is not None:
        keys = snapshot.by_position(resolved.sort_keys)
        positions, scores = _sorted_by_keys(found, positions, scores, keys, snapshot.most_rows(end))
        depth = len(positions)
    firsts = first_of_each_record(snapshot, positions)[:depth]
    positions, verdicts = surest_pictures(snapshot, found, positions[firsts])
    rows = zip(positions.tolist(), scores[firsts].tolist(), verdicts, strict=True)
    return [
        RankedPicture(position, score, verdict, found.locators if found.allowed[position] else ())
        for position, score, verdict in rows
        if is_at_least(verdict.match, resolved.query.at_least)
    ][:end]


def _sorted_by_keys(
    found: Candidates, positions: Ints, scores: Floats, keys: Array, end: int
) -> tuple[Ints, Floats]:
    """Reorder ranked pictures so that those above `weak` come first, by key and then by score.

    Named pictures join them even if they rank too low to be among the `positions`.
    """
    best = positions[: parameters.MOST_LATE_HITS]
    sure = best[[verdict.match != "weak" for verdict in strongest(found.verdicts, best)]]
    is_rest = ~np.isin(positions, sure)
    if found.named is not None:
        named = np.flatnonzero(found.named)
        is_rest &= ~found.named[positions]
        if len(named) > end:
            named = named[keys[named] <= np.partition(keys[named], end)[end]]
        sure = np.union1d(sure, named)
    sure_scores = found.scores(sure)
    order = np.lexsort((sure, -sure_scores, keys[sure]))[: end + parameters.MOST_LATE_HITS]
    return np.append(sure[order], positions[is_rest]), np.append(
        sure_scores[order], scores[is_rest]
    )
