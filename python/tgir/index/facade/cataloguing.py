"""Working off a backlog with what an index holds: duplicates, suggestions and an audit."""

from collections.abc import Iterable, Mapping
from functools import partial

from tgir.cataloguing.audit import Finding
from tgir.cataloguing.cells import ROLES, Role, incomplete_keys
from tgir.cataloguing.desk import Desk, Draft
from tgir.cataloguing.export import catalogue_rows
from tgir.cataloguing.suggestions import Suggestion
from tgir.errors import ImageError, InputError
from tgir.index.duplicates import duplicates
from tgir.index.facade.handle import at_work, several
from tgir.index.facade.searching import Searching
from tgir.index.holdings import holding
from tgir.index.results import Duplicate, Holding
from tgir.pictures.images import ImageSource, read_picture
from tgir.search.request import Query
from tgir.sources.record import Record
from tgir.store import Filter
from tgir.store.filters import Where


class Cataloguing(Searching):
    """The methods of `Index` for cataloguers. None of them changes a record."""

    @at_work
    def holds(self, image: ImageSource, *, where: Where = None) -> Holding:
        """Tell whether the archive already has a print, or another view of what it shows.

        Args:
            image: A scan or a photograph of the print, or of a page with several.
            where: A filter on the metadata, such as `{"year": 1938}`.

        Returns:
            The answer, with the records that it rests on. A page also has one for each print.

        Raises:
            InputError: The index's recipe stores no local descriptors.
            ImageError: The picture cannot be read.

        Examples:
            >>> index.holds("scans/camera.png").answer
            'held'
        """
        self._require_local_descriptors()
        enough = self._parts.indexer.describer().largest_side
        return holding(self._search, image, Filter.of(where), enough)

    @at_work
    def duplicates(self, where: Where = None, *, possible: bool = False) -> list[list[Duplicate]]:
        """Group the reprints, crops and rescans that come from one exposure.

        No network runs, and no original is read.

        Args:
            where: A filter on the metadata, such as `{"year": 1938}`.
            possible: Also return doubtful pairs, after the groups.

        Returns:
            The groups. Each starts with its largest uncropped picture.

        Raises:
            InputError: The index's recipe stores no local descriptors.
        """
        self._require_local_descriptors()
        parts, passing = self._parts, Filter.of(where)
        galleries, progress = parts.searcher.galleries, parts.indexer.library.progress
        groups = galleries.mending(lambda: duplicates(parts.store, galleries, passing, progress))
        return [group for group in groups if possible or group[1].kind != "possible"]

    def suggest(
        self,
        *,
        image: ImageSource | None = None,
        id: str | None = None,
        roles: str | Iterable[str] | None = None,
        where: Where = None,
    ) -> list[Suggestion]:
        """Propose a title, a date, a place and subjects for a picture, from the index's records.

        Args:
            image: A new scan.
            id: A record, in place of `image`. Its own cells are never used.
            roles: Some of "title", "date", "place" and "subject". By default they are all for a new
                scan, and those that a record lacks.
            where: A filter on the records that values may come from.

        Returns:
            The suggestions, role by role and the best first. There are none where the index gives
            no ground for any.

        Raises:
            InputError: There is not exactly one picture, a role or the id is unknown, or the
                index's recipe stores no local descriptors.
            ImageError: The picture cannot be read.

        Examples:
            >>> [(s.role, s.value, s.sure) for s in index.suggest(image="scans/rocket.jpg")]
            [('title', 'Rocket launch', True), ('date', '2015', True)]
        """
        if (image is None) == (id is None):
            raise InputError("Suggestions are for one picture. Give `image` or `id`.")
        scan = Record("scan", image) if image is not None else id
        (draft,) = self.suggest_many([scan or ""], roles=roles, where=where)
        if draft.error:
            raise ImageError(draft.error)
        return draft.suggestions

    @at_work
    def suggest_many(
        self,
        scans: Iterable[Record | str],
        *,
        roles: str | Iterable[str] | None = None,
        where: Where = None,
    ) -> list[Draft]:
        """Propose values for many pictures, such as a donation, and group them into series.

        Args:
            scans: New scans as records, such as a collection, or the ids of indexed ones. Give them
                in the order in which they were scanned.
            roles: As for `suggest`.
            where: A filter on the records that values may come from.

        Returns:
            A draft for each scan, in their order. One that cannot be read is reported, not raised.

        Raises:
            InputError: A role or an id is unknown, or the recipe stores no local descriptors.

        Examples:
            >>> drafts = index.suggest_many(tgir.read_collection("scans/"), roles="title")
            >>> drafts[0].id, drafts[0].series, drafts[0].suggestions[0].sources
            ('astronaut.png', 1, ['astronaut.png'])
        """
        self._require_local_descriptors()
        if isinstance(scans, str) or not isinstance(scans, Iterable):
            raise InputError("suggest_many takes several scans. Put a single one in a list.")
        wanted = None if roles is None else [_as_role(name) for name in several(roles)]
        query = partial(_query, where=Filter.of(where))
        named = [(s.id if isinstance(s, Record) else s, partial(query, s)) for s in scans]
        return self._desk.drafts(named, wanted)

    def incomplete(self, where: Where = None) -> list[str]:
        """List the records that lack a title, date, place or subject, if any other has one.

        Args:
            where: A filter on the metadata, such as `{"id": tgir.Contains("donation/")}`.

        Returns:
            Their ids, sorted.

        Raises:
            InputError: The filter is malformed, or names an unknown field.
        """
        passing = Filter.of(where)
        with self._parts.store.searching() as reader:
            return sorted(reader.ids_of(incomplete_keys(reader, passing).tolist()))

    def catalogue_rows(self, changes: Mapping[str, Mapping[str, str]]) -> list[list[str]]:
        """Make accepted suggestions into a table that the archive's catalogue can import.

        Args:
            changes: For each record's id, its new values by header, as in `Suggestion.cells`.

        Returns:
            A header, and a row for each record. The first columns name it as its catalogue does.
            A cell that is not changed has the record's present value.

        Examples:
            >>> index.catalogue_rows({"coins.png": {"year": "1939"}})
            [['image', 'year'], ['coins.png', '1939']]
        """
        with self._parts.store.searching() as reader:
            return catalogue_rows(reader, changes)

    @at_work
    def audit(self, where: Where = None) -> list[Finding]:
        """Find records that contradict their copies or other views, and wrongly made scans.

        No network runs, and no original is read.

        Args:
            where: A filter on the records that are checked against each other.

        Returns:
            The findings, the most certain first.

        Raises:
            InputError: The filter is malformed, or the recipe stores no local descriptors.
        """
        self._require_local_descriptors()
        return self._parts.searcher.galleries.mending(partial(self._desk.audit, Filter.of(where)))

    @property
    def _desk(self) -> Desk:
        parts = self._parts
        return Desk(
            parts.store, parts.searcher, parts.indexer.describer, parts.indexer.library.progress
        )

    def _require_local_descriptors(self) -> None:
        if not self.recipe.cells:
            raise InputError(
                f"{self.path} stores no local descriptors, which duplicates need. Build an "
                "index with the preset 'default', or with --preset fast --set cells=on --set "
                "find_frame=on."
            )


def _as_role(name: object) -> Role:
    for role in ROLES:
        if name == role:
            return role
    raise InputError(f"Values are suggested for {', '.join(ROLES)}, not for {name!r:.80}.")


def _query(scan: Record | str, where: Filter) -> Query:
    if not isinstance(scan, Record):
        return Query(id=scan, where=where, using="picture")
    image = read_picture(scan.image, page=scan.page).decoded if scan.page else scan.image
    return Query(image=image, where=where, using="picture")
