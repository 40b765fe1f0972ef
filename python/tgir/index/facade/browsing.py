"""Reading an index's records and fields."""

from collections.abc import Iterable
from dataclasses import replace

from tgir.arrays import Floats
from tgir.describe.columns import FRAME
from tgir.index import fields
from tgir.index.facade.handle import Handle, at_work
from tgir.index.fields import FieldInfo
from tgir.index.results import Failure, Info
from tgir.pictures.boxes import WHOLE, inside, rounded
from tgir.pictures.images import Picture, read_picture
from tgir.search.pipeline import searched_bytes
from tgir.search.request import require_page
from tgir.search.results import Matches
from tgir.sources.remote.address import Place
from tgir.store import Filter, StoredRecord
from tgir.store.filters import Where

# A sample of so many source folders, and of originals in each, tells whether they are mounted.
SAMPLED_ROOTS, SAMPLED_FILES = 64, 8


class Browsing(Handle):
    """The methods of `Index` that look up, list and count records."""

    def get(self, id: str) -> StoredRecord:
        """Look up one record.

        Args:
            id: Its id.

        Returns:
            The record, with its `frame` and `prints` filled in.

        Raises:
            InputError: There is no such record.

        Examples:
            >>> record = index.get("rocket.jpg")
            >>> record.caption, record.metadata
            ('Rocket launch', {'year': '2015'})
        """
        with self._parts.store.reading() as reader:
            record = reader.require_record(id)
            found = reader.stored_row(reader.require_key(id)).get(FRAME)
        frame = rounded(inside(WHOLE if found is None else found.tolist(), (0, 0, *record.size)))
        return replace(record, frame=frame, prints=record.prints or (frame,))

    def get_many(self, ids: Iterable[str], where: Where = None) -> dict[str, StoredRecord]:
        """Look up several records.

        Args:
            ids: Their ids. Unknown ones are passed over.
            where: A filter on the metadata, such as `{"year": 1938}`.

        Returns:
            The records that exist and pass the filter, by id.

        Raises:
            InputError: The filter is malformed, or names an unknown field.
        """
        wanted, passing = list(ids), Filter.of(where)
        store = self._parts.store
        with store.searching() if passing else store.reading() as reader:
            keys = {name: key for name in wanted if (key := reader.find_key(name))}
            records = reader.records(reader.keys_where(passing, list(keys.values())))
        return {name: records[key] for name, key in keys.items() if key in records}

    def records(
        self, where: Where = None, *, start: int = 0, count: int = 100
    ) -> list[StoredRecord]:
        """List one page of records, in the order of their ids.

        Args:
            where: A filter on the metadata, such as `{"year": 1938}`.
            start: How many records to pass over.
            count: The most records to return.

        Returns:
            The page's records.

        Raises:
            InputError: The filter is malformed, or names an unknown field.

        Examples:
            >>> [record.id for record in index.records({"year": tgir.Between(2000, 2012)})]
            ['chelsea.png', 'coffee.png']
        """
        require_page(start=start, count=count)
        passing = Filter.of(where)
        with self._parts.store.searching() as reader:
            return reader.page(passing, int(start), int(count))

    def count(self, where: Where = None) -> int:
        """Count records.

        Args:
            where: A filter on the metadata, such as `{"year": 1938}`.

        Returns:
            How many records pass the filter.

        Raises:
            InputError: The filter is malformed, or names an unknown field.
        """
        passing, store = Filter.of(where), self._parts.store
        with store.searching() if passing else store.reading() as reader:
            return len(reader.keys_where(passing)) if passing else reader.count()

    def ids(self) -> list[str]:
        """Return all the ids, in the order in which they were first indexed."""
        with self._parts.store.reading() as reader:
            return reader.ids()

    def changes(self, since: int | None = None, count: int = 500) -> tuple[list[StoredRecord], int]:
        """List the records that were added or changed, in the order in which that happened.

        Args:
            since: What the last call returned, or None to start from the beginning.
            count: The most records to return.

        Returns:
            The records, and the `since` for the next call. Removed records are not listed.

        Raises:
            InputError: `since` or `count` is not a whole number from 0 up.
        """
        require_page(since=since or 0, count=count)
        with self._parts.store.reading() as reader:
            found = reader.changed_after(int(since or 0), int(count))
            records = reader.require_records([key for _, key in found])
        return records, found[-1][0] if found else since or 0

    def fields(self) -> list[str]:
        """Return the names of the metadata fields, as `where` and `sort` take them."""
        with self._parts.store.searching() as reader:
            return list(reader.inverted.fields)

    def roles(self) -> dict[Place | None, dict[str, list[str]]]:
        """Return what each source's columns mean.

        A filter, a facet or a sort on "date", "creator", "place" or "subject" uses the columns that
        have that role in each source.

        Returns:
            For each folder or address, the names of the columns that have each role. Pictures that
            were added from memory are under None. A view lists only the fields that it shows.

        Examples:
            >>> [roles["date"] for roles in index.roles().values()]
            [['year']]
        """
        with self._parts.store.searching() as reader:
            return reader.listed_roles()

    def field_info(self) -> list[FieldInfo]:
        """Return what each metadata field holds. The most useful facets come first."""
        with self._parts.store.searching() as reader:
            return fields.field_info(reader)

    def values(
        self,
        field: str,
        *,
        containing: str = "",
        count: int = 50,
        where: Where = None,
        among: Matches | None = None,
    ) -> list[tuple[str, int]]:
        """Count the commonest values of a field, or the terms if it holds lists.

        Args:
            field: The name of a field or a role.
            containing: Text that each value must hold, in any letter case.
            count: The most values to return.
            where: A filter on the metadata, such as `{"year": 1938}`.
            among: What `matches` has returned, to count only those records.

        Returns:
            Each value with the number of records that have it, the commonest first.

        Raises:
            InputError: The field is unknown, or the filter is malformed.

        Examples:
            >>> index.values("year", count=2)
            [('1938', 3), ('2011', 2)]
        """
        require_page(count=count)
        passing = Filter.of(where)
        with self._parts.store.searching() as reader:
            counted = fields.counted_records(reader, passing, among)
            return fields.commonest_values(reader, field, containing, int(count), counted)

    def histogram(
        self, field: str, *, bins: int = 40, where: Where = None, among: Matches | None = None
    ) -> list[tuple[int, int, int]]:
        """Count the records in equal runs of years.

        Args:
            field: "date" for that role, or any field that holds dates.
            bins: The most runs to return.
            where: A filter on the metadata, such as `{"year": 1938}`.
            among: What `matches` has returned, to count only those records.

        Returns:
            For each run, its first and last year, and how many records' dates overlap it.

        Raises:
            InputError: The field is unknown or holds no dates, or the filter is malformed.
        """
        require_page(bins=bins)
        passing = Filter.of(where)
        with self._parts.store.searching() as reader:
            return fields.histogram(
                reader, field, int(bins), fields.counted_records(reader, passing, among)
            )

    @at_work
    def picture(self, id: str, enough: int | None = None) -> Picture:
        """Read a record's original.

        Args:
            id: The record's id.
            enough: How many pixels a side are needed. A large master is then shrunk as it is
                decoded, to no less than twice that.

        Returns:
            The upright picture.

        Raises:
            InputError: There is no such record.
            ImageError: The original has gone, or cannot be read.
        """
        record = self.get(id)
        return read_picture(record.original(), page=record.source.page, enough=enough)

    @at_work
    def descriptor(self, id: str) -> Floats:
        """Return a record's stored global descriptor.

        Args:
            id: The record's id.

        Returns:
            The descriptor's parts joined into one vector, before whitening. With a recipe that has
            patches, there is a row for each patch.

        Raises:
            InputError: There is no such record.
        """
        return self._parts.searcher.descriptor(self._parts.store, id)

    def fingerprints(self) -> set[str]:
        """Return every record's `source.fingerprint`, by which a cache can tell what to drop."""
        with self._parts.store.reading() as reader:
            return reader.fingerprints()

    def missing_roots(self) -> list[Place]:
        """Return the local source folders that lack most of their originals, as if unmounted."""
        with self._parts.store.reading() as reader:
            samples = reader.sample_sources(SAMPLED_ROOTS, SAMPLED_FILES)
        return [
            root
            for root, sources in samples.items()
            if 2 * sum(source.is_there() for source in sources) < len(sources)
        ]

    def info(self) -> Info:
        """Return the index's counts and sizes, and the pictures that could not be read."""
        store = self._parts.store
        with store.searching() as reader:
            reader.require_sound_recipe()
            row, images = reader.sample_row(), reader.count()
            row_bytes = sum(values.nbytes for values in row.values())
            unread_dates, examples = fields.dates_not_understood(reader)
            return Info(
                path=self.path,
                format=reader.format(),
                preset=self.recipe.name,
                images=images,
                captioned=reader.count_captioned(),
                fields=list(reader.inverted.fields),
                roots=reader.roots(),
                bytes_per_image=searched_bytes(self.recipe, row) if row else 0,
                vector_bytes_per_image=row_bytes,
                # The folder's size would tell how much a view hides.
                bytes_on_disk=images * row_bytes if store.restriction else store.size_on_disk(),
                deferred=len(reader.deferred_ids()),
                failed=[Failure(*failure) for failure in reader.failures()],
                unread_dates=unread_dates,
                unread_date_examples=examples,
            )

    def __len__(self) -> int:
        return self.count()

    def __contains__(self, id: str) -> bool:
        with self._parts.store.reading() as reader:
            return reader.find_key(id) is not None
