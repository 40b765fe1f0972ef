"""The one search pipeline: encode, retrieve, verify, re-rank, page.

Resolved queries go in, and a page of ranked pictures comes out for each. The recipe chooses the
stages. Each of a query's examples goes through the first four on its own, and relevance feedback
then combines them. So does each alternative of its text, and those are merged tier by tier.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

from tgir.arrays import Array, Mask
from tgir.describe.columns import LOCAL_DESCRIPTORS
from tgir.errors import StoreError
from tgir.recipe import Recipe
from tgir.search import parameters
from tgir.search.candidates import Candidates
from tgir.search.encoding import QueryEncoder, QueryFeatures
from tgir.search.feedback import Ranked, combine
from tgir.search.fit.codes import code_bytes
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import Derivation
from tgir.search.paging import RankedPicture, depth_for, page_of
from tgir.search.prints import joined
from tgir.search.refining import demote_blanks, expand_query, mark_likely
from tgir.search.request import Branch, ResolvedQuery
from tgir.search.rerank import RERANKERS
from tgir.search.retrievers import RETRIEVERS
from tgir.search.stages import Reranker, Retriever
from tgir.search.tiered import TieredSearch, rank_by_tiers
from tgir.search.verification.signatures import regional_signatures
from tgir.search.verification.verifier import Verifier


class SearchPipeline:
    """The stages of one recipe, which `search`, `search_many` and `compare` all run."""

    def __init__(self, recipe: Recipe) -> None:
        self.retrievers: list[Retriever] = [s for kind in RETRIEVERS if (s := kind.of(recipe))]
        self.verifier = Verifier.of(recipe)
        self.rerankers: list[Reranker] = [r for kind in RERANKERS if (r := kind.of(recipe))]
        stages = [stage for stage in (*self.retrievers, self.verifier, *self.rerankers) if stage]
        self.columns = {column for stage in stages for column in stage.columns}
        self.derivations = list(dict.fromkeys(d for stage in stages for d in stage.derivations))

    def run(
        self, gallery: Gallery, encoder: QueryEncoder, batch: Sequence[ResolvedQuery]
    ) -> list[list[RankedPicture]]:
        """Return each query's page. The batch shares the networks' runs and the k-NN search."""
        if lacking := self.columns.difference(gallery.snapshot.column_names):
            raise StoreError(f"The index lacks the column {min(lacking)}. Run `tgir verify`.")
        lookups = [lookup for each in batch for lookup in each.lookups]
        ranked = self.rank(gallery, encoder, encoder.encode(gallery, lookups))
        pages = []
        for resolved in batch:
            found = self._merged(gallery, encoder, resolved, islice(ranked, len(resolved.lookups)))
            pages.append(page_of(gallery, resolved, found, self.verifier))
        return pages

    def _merged(
        self,
        gallery: Gallery,
        encoder: QueryEncoder,
        resolved: ResolvedQuery,
        ranked: Iterable[Ranked],
    ) -> Candidates:
        """Make one ranking from those of a query's lookups, which come in their order."""
        query, by_lookup = resolved.query, dict(zip(resolved.lookups, ranked, strict=True))
        like, unlike = ([by_lookup[e] for e in each] for each in (resolved.like, resolved.unlike))
        depth = gallery.snapshot.most_rows(depth_for(query, query.end))

        def candidates(branch: Branch, among: Mask | None = None) -> Candidates:
            wanted = [by_lookup[branch.own], *like] if branch.own else like
            if among is not None:
                wanted = [(features, found.among(among)) for features, found in wanted]
            if not (wanted[1:] or unlike or branch.without):
                return wanted[0][1]
            without = encoder.encode(gallery, branch.without)
            return combine(gallery, wanted=wanted, unlike=unlike, without=without, depth=depth)

        if not resolved.branches[0].tiers:
            return candidates(resolved.branches[0])
        searches = [
            TieredSearch(each.tiers, partial(candidates, each), each.has_subject)
            for each in resolved.branches
        ]
        return rank_by_tiers(gallery, query, searches, self.verifier, depth)

    def rank(
        self, gallery: Gallery, encoder: QueryEncoder, queries: Sequence[QueryFeatures]
    ) -> Iterator[Ranked]:
        """Retrieve, verify and re-rank the candidates of each encoded query.

        They are yielded one query at a time, as each holds a few numbers for every picture.
        A scan with several prints is searched for as a whole, and by each of them.
        """
        pictures = [picture for query in queries for picture in (query, *query.prints)]
        ranked = self._rank_pictures(gallery, encoder, pictures)
        for query in queries:
            own = list(islice(ranked, 1 + len(query.prints)))
            yield own[0][0], joined([found for _, found in own])

    def _rank_pictures(
        self, gallery: Gallery, encoder: QueryEncoder, queries: Sequence[QueryFeatures]
    ) -> Iterator[Ranked]:
        for query, found in self.retrieve_and_verify(gallery, encoder, queries):
            for reranker in self.rerankers:
                if _asks_for_reranking(query) or not reranker.is_optional:
                    found = reranker.rerank(gallery, query, found)
            yield query, found

    def retrieve_and_verify(
        self, gallery: Gallery, encoder: QueryEncoder, queries: Sequence[QueryFeatures]
    ) -> Iterator[Ranked]:
        """Yield each query's candidates with their verdicts, as the re-rankers are given them."""
        for retrieved in zip(queries, self._retrieve(gallery, queries), strict=True):
            query, found = self._augment_like_neighbours(gallery, encoder, *retrieved)
            found = demote_blanks(gallery, query, mark_likely(gallery, query, found))
            if _asks_for_reranking(query) and gallery.recipe.expansion:
                found = expand_query(query, found, gallery.recipe.expansion)
            if _asks_for_reranking(query) and self.verifier:
                found = self.verifier.verify_short_list(gallery, query, found)
            yield query, found

    def _retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        """Give each query to the first retriever that takes it, in one batch for each retriever."""
        chosen = [next(at for at, r in enumerate(self.retrievers) if r.takes(q)) for q in queries]
        streams = {}
        for at in set(chosen):
            batch = [query for query, own in zip(queries, chosen, strict=True) if own == at]
            streams[at] = self.retrievers[at].retrieve(gallery, batch)
        return (next(streams[at]) for at in chosen)

    def _augment_like_neighbours(
        self, gallery: Gallery, encoder: QueryEncoder, query: QueryFeatures, found: Candidates
    ) -> Ranked:
        """Augment a query and retrieve again, if its neighbours look sideways or inverted."""
        if not (gallery.recipe.turns and query.picture) or query.picture.is_stored:
            return query, found
        nearest = found.similarity.nearest(parameters.PROBED_NEIGHBOURS, query.visible)
        nearest = nearest[found.similarity.of(nearest) >= parameters.PROBED_COSINE]
        (augmented,) = encoder.augment(gallery, [query], [nearest])
        if augmented is query:
            return query, found
        return augmented, next(self._retrieve(gallery, [augmented]))


def _asks_for_reranking(query: QueryFeatures) -> bool:
    return query.asked.rerank and query.picture is not None


def derivations_of(recipe: Recipe) -> list[Derivation]:
    """List all that a recipe's stages need to have derived from the stored columns."""
    return SearchPipeline(recipe).derivations


def searched_bytes(recipe: Recipe, row: Mapping[str, Array]) -> int:
    """Count the bytes that a search by picture scans for each picture, given one's stored row."""
    width = sum(row[part.name].shape[-1] for part in recipe.ranked_parts)
    width = min(width, (recipe.whitening and recipe.whitening.dimensions) or width)
    if recipe.code:
        return code_bytes(recipe.code, width)
    patches = len(row[recipe.ranked_parts[0].name]) if recipe.has_patches else 1
    signatures = regional_signatures(row[LOCAL_DESCRIPTORS][None]).nbytes if recipe.cells else 0
    return int(2 * width * patches + signatures)
