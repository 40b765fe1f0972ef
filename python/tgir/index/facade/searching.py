"""Asking an index about pictures and words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tgir.describe.resolving import resolve
from tgir.errors import InputError
from tgir.index.alignment import Affine, alignment
from tgir.index.columns import fitted_elsewhere, on_stored_parts
from tgir.index.facade.browsing import Browsing
from tgir.index.facade.handle import at_work
from tgir.index.results import Comparison
from tgir.localise.text import require_words
from tgir.pictures.boxes import Box
from tgir.pictures.images import ImageSource
from tgir.recipe import Recipe
from tgir.search.interpreting import Request, as_request, read_request
from tgir.search.pipeline import searched_bytes
from tgir.search.request import Examples, Query, Using, stored_turn
from tgir.search.results import Hit, Location
from tgir.search.searcher import ComparedRecipe
from tgir.search.text import lexicon
from tgir.search.verdicts import MatchName
from tgir.store import Filter
from tgir.store.filters import Where


class Searching(Browsing):
    """The methods of `Index` that rank or compare pictures."""

    def search(
        self,
        *,
        image: ImageSource | None = None,
        id: str | None = None,
        box: Box | None = None,
        text: str | None = None,
        where: Where = None,
        k: int = 10,
        rerank: bool = True,
        using: Using | None = None,
        at_least: MatchName = "weak",
        like: Examples = (),
        unlike: Examples = (),
        without: str | Iterable[str] | None = None,
        start: int = 0,
        sort: str | None = None,
        correct: bool = True,
        literal: bool = False,
    ) -> list[Hit]:
        """Find the records that best match a picture, a part of one, or words.

        Args:
            image: A picture to search by.
            id: A record to search by, in place of `image`. It is left out of the hits.
            box: The region of that picture to search by, as (x0, y0, x1, y1) in pixels.
            text: Words to search by, which are read as `interpret` shows. With a picture, they name
                the thing in it that is sought.
            where: A filter on the metadata, such as `{"year": 1938}`.
            k: How many hits to return.
            rerank: Whether to refine the first ranking, and verify its best hits.
            using: "picture" or "catalogue", to match only by the one or the other.
            at_least: The weakest `Hit.match` that is returned.
            like: More examples of what is wanted. A string is an id, and anything else a picture.
            unlike: Examples of what is not wanted.
            without: Words for things that are not wanted.
            start: How many hits to pass over, for a later page.
            sort: A field by which to order the hits above "weak", such as "date". With "-date", the
                latest come first.
            correct: Whether the spelling of `text` may be corrected.
            literal: Take all of `text` as words, and look for no period, exclusion or phrase in it.

        Returns:
            The hits, the best first.

        Raises:
            InputError: The query is empty or malformed, or names an unknown id or field.
            ImageError: A picture that the query needs cannot be read.

        Examples:
            >>> [hit.id for hit in index.search(text="a kitten", k=1)]
            ['chelsea.png']
            >>> hit = index.search(image="scans/coins.png", where={"year": 1938})[0]
            >>> hit.id, hit.match
            ('coins.png', 'copy')
        """
        query: dict[str, Any] = {"image": image, "id": id, "box": box, "text": text}
        query |= {"like": like, "unlike": unlike, "without": without, "correct": correct}
        query |= {"start": start, "sort": sort, "literal": literal}
        return self.search_many(
            [query], where=where, k=k, rerank=rerank, using=using, at_least=at_least
        )[0]

    def search_many(
        self,
        queries: Iterable[Mapping[str, Any]],
        *,
        where: Where = None,
        k: int = 10,
        rerank: bool = True,
        using: Using | None = None,
        at_least: MatchName = "weak",
        literal: bool = False,
    ) -> list[list[Hit]]:
        """Run several searches at once, which is faster than one after another.

        Args:
            queries: For each search, a mapping of `search`'s argument names to values.
            where: The filter for the queries that give none.
            k: The number of hits for the queries that give none.
            rerank: The default for `search`'s argument of that name.
            using: The default for `search`'s argument of that name.
            at_least: The default for `search`'s argument of that name.
            literal: The default for `search`'s argument of that name.

        Returns:
            The hits of each query, in the order of the queries.

        Raises:
            InputError: One of the queries is malformed.
            ImageError: A picture that one of them needs cannot be read.

        Examples:
            >>> found = index.search_many([{"text": "a rocket"}, {"text": "coffee"}], k=1)
            >>> [hits[0].id for hits in found]
            ['rocket.jpg', 'coffee.png']
        """
        if isinstance(queries, Mapping) or not isinstance(queries, Iterable):
            raise InputError("search_many takes several queries. Put a single one in a list.")
        shared = {"where": Filter.of(where), "k": k, "rerank": rerank}
        shared |= {"using": using, "at_least": at_least, "literal": literal}
        return self._search([Query.of(query, shared) for query in queries])

    @at_work
    def interpret(self, text: str, *, literal: bool = False, using: Using | None = None) -> Request:
        """Show how a search reads a text, in English, German or French. No network runs.

        Args:
            text: The request, as a reader has typed it.
            literal: As for `search`. The words are then the whole text.
            using: As for `search`. With "picture", a year that stands alone stays a word.

        Returns:
            Its words, phrases, exclusions and period.

        Raises:
            InputError: The text is blank or too long, or has too many parts of one kind.

        Examples:
            >>> request = index.interpret("Any photos of hotels in the 1930s -Mayo")
            >>> request.words, request.without, request.period
            ('hotels', ['Mayo'], Between(low=1930, high=1939))
        """
        text = require_words(text)
        if Query(text=text, literal=literal, using=using).literal:
            return as_request(text, None)
        with self._parts.store.searching() as reader:
            return as_request(text, read_request(reader, text, using != "picture"))

    @at_work
    def locate(
        self,
        text: str,
        *,
        image: ImageSource | None = None,
        id: str | None = None,
        box: Box | None = None,
    ) -> Location:
        """Show where words point in a picture, as a search for those words in it sees it.

        Args:
            text: The words, such as "the crane". They are taken literally.
            image: The picture.
            id: The record whose picture it is, in place of `image`.
            box: The region to look in, as (x0, y0, x1, y1) in pixels.

        Returns:
            The heatmap, its peak, and the box that a search would look for.

        Raises:
            InputError: There are no words, or not exactly one picture.
            ImageError: The picture cannot be read.
        """
        if (image is None) == (id is None):
            raise InputError("Words point into one picture. Give `image` or `id`.")
        encoder = self._parts.searcher.encoder
        if image is not None:
            return encoder.locate(image, box, require_words(text))
        with self._parts.store.reading() as reader:
            record = reader.require_record(str(id))
            turn = stored_turn(reader, reader.require_key(str(id)))
        return encoder.locate(record, box, require_words(text), turn)

    @at_work
    def align(self, id: str, onto: str) -> Affine | None:
        """Find the affine map that lays one record's picture over another's.

        No network runs, and no original is read.

        Args:
            id: The record whose pixels are mapped.
            onto: The record onto whose pixels they are mapped.

        Returns:
            (a, b, c, d, e, f), which takes (x, y) to (ax + by + c, dx + ey + f). It is None unless
            they are copies, or a search for one calls the other `same`.

        Raises:
            InputError: One of the ids is unknown.
        """
        return alignment(self._parts.store, self._parts.searcher, id, onto)

    def compare(
        self,
        recipes: Sequence[Recipe],
        queries: Sequence[tuple[str, Box | None]],
        rerank: bool = True,
        as_files: bool = False,
        *,
        using: Using | None = None,
        bare: bool = False,
    ) -> Iterator[Comparison]:
        """Rank the whole index for some queries under each of several recipes, for evaluation.

        Each query's picture goes through the networks only once, and nothing is saved.

        Args:
            recipes: The recipes. The index must store all the parts that they rank by.
            queries: For each query, a record's id and a box in its picture, or None.
            rerank: Whether to refine the first ranking.
            as_files: Read each query's original, as if it had been given as `image`.
            using: "picture" or "catalogue", to match only by the one or the other.
            bare: Leave out each query's own caption, as if it had none.

        Returns:
            The rankings for each recipe, which are computed one recipe at a time.

        Raises:
            InputError: A recipe needs a part that the index does not store, or an id is unknown.
        """
        parts, library = self._parts, self._parts.indexer.library
        views = [on_stored_parts(self.recipe, resolve(r, library), self.path) for r in recipes]
        asked = [
            Query(id=record_id, box=box, rerank=rerank, using=using) for record_id, box in queries
        ]

        def comparisons() -> Iterator[Comparison]:
            with parts.store.reading() as reader:
                row = reader.sample_row()
            trials = [ComparedRecipe(view, fitted_elsewhere(view)) for view in views]
            rankings = parts.searcher.compare(parts.store, trials, asked, as_files, bare)
            for view, ranked in zip(views, rankings, strict=True):
                yield Comparison(ranked, searched_bytes(view, row) if row else 0)

        found = comparisons()
        return iter(lambda: self._next(found), None)

    @at_work
    def load(self) -> None:
        """Load the networks and derive what is missing, so that the first search need not."""
        with self._parts.store.reading() as reader:
            first = reader.ids(limit=1)
        self.search_many([{"id": record_id} for record_id in first])
        self._parts.indexer.describer().load()
        lexicon.load()
        if first and self.recipe.text:  # a verdict on words needs the phrases to compare them with
            self.search_many([{"text": "a photograph"}])

    @at_work
    def _next(self, found: Iterator[Comparison]) -> Comparison | None:
        return next(found, None)

    @at_work
    def _search(self, queries: Sequence[Query]) -> list[list[Hit]]:
        return self._parts.searcher.search(self._parts.store, queries)
