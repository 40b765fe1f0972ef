"""The one search pipeline: encode, retrieve, re-rank, box. Its stages are chosen by the recipe."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from tgir.arrays import Array, Floats, Ints
from tgir.describe.columns import FRAME, LOCAL_DESCRIPTORS
from tgir.errors import StoreError
from tgir.pictures.boxes import WHOLE, Box, inside, rounded
from tgir.recipe import Recipe
from tgir.search.candidates import Candidates, Locator
from tgir.search.encoding import QueryEncoder, QueryFeatures
from tgir.search.feedback import combined
from tgir.search.fit.codes import code_bytes
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import Derivation
from tgir.search.orientation import LEADERS, LEAST_COSINE
from tgir.search.query import Plan, Query
from tgir.search.rerank import RERANKERS
from tgir.search.rerank.regions import regional_signatures
from tgir.search.retrievers import RETRIEVERS
from tgir.search.stages import Reranker, Retriever
from tgir.search.verdicts import WEAK, Verdict, is_at_least, strongest
from tgir.store import Snapshot

JUDGED_BEYOND_K, MOST_LOOKED_AT = 200, 1000


@dataclass(frozen=True)
class Match:
    """A hit, before its record has been read."""

    position: int
    score: float
    locate: Locator | None
    verdict: Verdict

    def box(self, snapshot: Snapshot, size: tuple[int, int]) -> Box | None:
        """Where the query lies in it, in the pixels of a scan of this size."""
        if self.locate is None:
            return None
        x0, y0, x1, y1 = frame = frame_of(snapshot, self.position, size)
        found = self.locate(self.position, (round(x1 - x0), round(y1 - y0)))
        return found and rounded(inside(found, frame))


class SearchPipeline:
    """`search`, `search_many`, `compare` and every preset run this."""

    def __init__(self, recipe: Recipe) -> None:
        self.retrievers: list[Retriever] = [s for kind in RETRIEVERS if (s := kind.of(recipe))]
        self.rerankers: list[Reranker] = [r for kind in RERANKERS if (r := kind.of(recipe))]
        stages = [*self.retrievers, *self.rerankers]
        self.columns = {column for stage in stages for column in stage.columns}
        self.derivations = list(dict.fromkeys(d for stage in stages for d in stage.derivations))

    def run(
        self, gallery: Gallery, encoder: QueryEncoder, plans: Sequence[Plan]
    ) -> list[list[Match]]:
        """Each query's page of matches. The batch shares the networks' runs and the k-NN search."""
        if lacking := self.columns.difference(gallery.snapshot.column_names):
            raise StoreError(f"The index lacks the column {min(lacking)}. Run `tgir verify`.")
        lookups = [each for plan in plans for each in (*plan.wanted, *plan.unlike)]
        ranked = self.candidates(gallery, encoder, encoder.encode(gallery, lookups))
        pages = []
        for plan in plans:
            wanted, unlike = (list(islice(ranked, len(own))) for own in (plan.wanted, plan.unlike))
            query, found = wanted[0]
            if wanted[1:] or unlike or plan.without:
                without = encoder.encode(gallery, plan.without)
                found = combined(gallery, wanted, unlike, without, _depth(plan.query))
            pages.append(self._page(gallery, query, found, plan))
        return pages

    def candidates(
        self, gallery: Gallery, encoder: QueryEncoder, queries: Sequence[QueryFeatures]
    ) -> Iterator[tuple[QueryFeatures, Candidates]]:
        """Retrieved and re-ranked. One at a time, as each holds a few numbers for every picture."""
        for first, found in zip(queries, self._retrieve(gallery, queries), strict=True):
            query = first
            if gallery.recipe.turns and first.picture and not first.picture.is_stored:
                leaders = found.similarity.nearest(LEADERS, first.visible)
                leaders = leaders[found.similarity.of(leaders) >= LEAST_COSINE]
                (query,) = encoder.augmented(gallery, [first], [leaders])
                found = found if query is first else next(self._retrieve(gallery, [query]))
            for reranker in self.rerankers:
                if not reranker.is_optional or (query.rerank and query.picture):
                    found = reranker.rerank(gallery, query, found)
            yield query, found

    def _page(
        self, gallery: Gallery, query: QueryFeatures, first: Candidates, plan: Plan
    ) -> list[Match]:
        asked, start = plan.query, int(plan.query.start)
        found = self._looked_at_again(gallery, query, first, _depth(asked))
        positions, scores = found.best(_depth(asked))
        if plan.sort_keys is not None:
            keys = gallery.snapshot.by_position(plan.sort_keys)
            positions, scores = _sorted(found, positions, scores, keys, asked.end)
        matches = _judged(found, positions, scores, asked)
        if start and plan.sort_keys is None and found is not first and _differ(positions, first):
            # The second look has lifted a hit into the pages before, which did not see it.
            before = replace(plan, query=replace(asked, start=0, k=start))
            shown = {match.position for match in self._page(gallery, query, first, before)}
            return [match for match in matches if match.position not in shown][: asked.k]
        return matches[start : asked.end]

    def _looked_at_again(
        self, gallery: Gallery, query: QueryFeatures, found: Candidates, depth: int
    ) -> Candidates:
        """So a hit gets the same score and verdict, whichever filter or `k` has brought it up."""
        if not found.matches:
            return found
        hits, _ = found.best(min(depth, MOST_LOOKED_AT))
        found = replace(found, positions=hits[found.allowed[hits]], reference=found.matches)
        for reranker in (each for each in self.rerankers if each.looks_again):
            if not len((found := reranker.rerank(gallery, query, found)).positions):
                break
        return found

    def _retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        chosen = [next(at for at, r in enumerate(self.retrievers) if r.takes(q)) for q in queries]
        batches = {
            at: [q for q, own in zip(queries, chosen, strict=True) if own == at] for at in chosen
        }
        streams = {
            at: self.retrievers[at].retrieve(gallery, batch) for at, batch in batches.items()
        }
        return (next(streams[at]) for at in chosen)


def derivations_of(recipe: Recipe) -> list[Derivation]:
    """All that its stages need derived."""
    return SearchPipeline(recipe).derivations


def searched_bytes(recipe: Recipe, row: Mapping[str, Array]) -> int:
    """What a search by picture scans for each image, given a row of the stored columns."""
    width = sum(row[part.name].shape[-1] for part in recipe.ranked_parts)
    width = min(width, (recipe.whitening and recipe.whitening.dimensions) or width)
    if recipe.code:
        return code_bytes(recipe.code, width)
    patches = len(row[recipe.ranked_parts[0].name]) if recipe.has_patches else 1
    signatures = regional_signatures(row[LOCAL_DESCRIPTORS][None]).nbytes if recipe.cells else 0
    return int(2 * width * patches + signatures)


def frame_of(snapshot: Snapshot, position: int, size: tuple[int, int]) -> Box:
    """The photograph within a scan of this size, in pixels."""
    has_frame = FRAME in snapshot.column_names
    frame = snapshot.read(FRAME, slice(position, position + 1))[0].tolist() if has_frame else WHOLE
    return inside(frame, (0, 0, *size))


def _depth(query: Query) -> int:
    """A sure hit may score under a doubtful one, so `at_least` and `sort` look further down."""
    if query.sort is not None:
        return max(query.end, MOST_LOOKED_AT)
    return query.end + JUDGED_BEYOND_K * (query.at_least != "weak")


def _differ(positions: Ints, first: Candidates) -> bool:
    return not np.array_equal(positions, first.best(len(positions) or 1)[0])


def _sorted(
    found: Candidates, positions: Ints, scores: Floats, keys: Array, end: int
) -> tuple[Ints, Floats]:
    """Those above weak come first, by their keys and then by their scores."""
    leaders = positions[:MOST_LOOKED_AT]
    sure = leaders[[verdict is not WEAK for verdict in strongest(found.verdicts, leaders)]]
    is_rest = ~np.isin(positions, sure)
    if found.named is not None:
        named = np.flatnonzero(found.named)
        is_rest &= ~found.named[positions]
        if len(named) > end:
            named = named[keys[named] <= np.partition(keys[named], end)[end]]
        sure = np.union1d(sure, named)
    own = found.scores(sure)
    order = np.lexsort((sure, -own, keys[sure]))[: end + MOST_LOOKED_AT]
    return np.append(sure[order], positions[is_rest]), np.append(own[order], scores[is_rest])


def _judged(found: Candidates, positions: Ints, scores: Floats, query: Query) -> list[Match]:
    rows = zip(
        positions.tolist(), scores.tolist(), strongest(found.verdicts, positions), strict=True
    )
    return [
        Match(at, score, found.locate if found.allowed[at] else None, verdict)
        for at, score, verdict in rows
        if is_at_least(verdict.match, query.at_least)
    ]
