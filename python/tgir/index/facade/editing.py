"""Changing an index's records."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tgir.catalogue.choices import ChosenColumns
from tgir.index import maintenance
from tgir.index.facade.browsing import Browsing
from tgir.index.facade.handle import PathLike, at_work, several
from tgir.index.facade.upkeep import Upkeep
from tgir.index.ingest import run
from tgir.index.ingest.planning import IngestOptions
from tgir.index.lettering import read_lettering
from tgir.index.results import Report
from tgir.index.thumbnail_cache import drop_stale_thumbnails
from tgir.pictures.boxes import Box
from tgir.pictures.images import ImageSource
from tgir.sources.record import Record
from tgir.sources.remote.address import place_of, resolved


class Editing(Browsing, Upkeep):
    """The methods of `Index` that add, change and remove records."""

    def add(
        self,
        records: Iterable[Record],
        *,
        prune: bool = False,
        defer: bool = False,
        ray: str | None = None,
        restore: Iterable[str] = (),
        redo: Iterable[str] = (),
        rematch: Iterable[str] = (),
        dry_run: bool = False,
        allow_mass_removal: bool = False,
    ) -> Report:
        """Add new records, and update those that have changed.

        Args:
            records: The records, such as a collection.
            prune: Remove the records whose files have left a collection's folder.
            defer: Store changed captions now, and leave their vectors for `catch_up`.
            ray: Spread the work over a Ray cluster: "local", "auto", or its HOST:PORT.
            restore: Ids that were removed by name, and may now come back from a collection.
            redo: Patterns, such as "*.tif", for the ids that are to be described again.
            rematch: Patterns for the ids that may take a looser catalogue row than they had.
            dry_run: Report what would change, and change nothing.
            allow_mass_removal: Go on though many records are removed, or lose their rows.

        Returns:
            What became of each record. A picture that cannot be read is reported, not raised.

        Raises:
            MassRemovalError: The run would lose a large share of the records.
            InputError: A record is malformed, or the catalogue has lost a column that was chosen.
            StoreError: Another process is writing, or this is a restricted view.

        Examples:
            >>> report = index.add([tgir.Record("A1200/5", "query.tif", "A photographer")])
            >>> report.added, report.failed
            (1, [])
        """
        options = IngestOptions(
            prune=prune,
            restore=frozenset(several(restore)),
            redo=list(map(str, several(redo))),
            rematch=list(map(str, several(rematch))),
            allow_mass_removal=allow_mass_removal,
            dry_run=dry_run,
            defer=defer,
            ray=ray,
        )
        return self._run(records, options)

    def sync(
        self,
        records: Iterable[Record],
        *,
        dry_run: bool = False,
        allow_mass_removal: bool = False,
        rematch: Iterable[str] = (),
        defer: bool = False,
        ray: str | None = None,
    ) -> Report:
        """Make the index hold these records and no others.

        All the records are read before anything changes, so give paths rather than pictures' bytes.

        Args:
            records: Every record that the index is to hold.
            dry_run: Report what would change, and change nothing.
            allow_mass_removal: Go on though many records are removed, or lose their rows.
            rematch: Patterns for the ids that may take a looser catalogue row than they had.
            defer: Store changed captions now, and leave their vectors for `catch_up`.
            ray: Spread the work over a Ray cluster: "local", "auto", or its HOST:PORT.

        Returns:
            What became of each record. A picture that cannot be read is reported, not raised.

        Raises:
            MassRemovalError: The run would lose a large share of the records.
            InputError: A record is malformed, or the catalogue has lost a column that was chosen.
            StoreError: Another process is writing, or this is a restricted view.

        Examples:
            >>> collection = tgir.read_collection("scans/", "catalogue.csv")
            >>> index.sync(record for record in collection if record.id != "brick.png").removed_ids
            ['brick.png']
        """
        options = IngestOptions(
            is_sync=True,
            rematch=list(map(str, several(rematch))),
            allow_mass_removal=allow_mass_removal,
            dry_run=dry_run,
            defer=defer,
            ray=ray,
        )
        return self._run(records, options)

    @at_work
    def update(
        self,
        id: str,
        *,
        caption: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        image: ImageSource | None = None,
        defer: bool = False,
        frame: Box | tuple[()] | None = None,
        prints: Sequence[Box] | None = None,
    ) -> None:
        """Change one record. Whatever is not given stays as it is.

        The change outlasts later runs over the catalogue, until that changes the same cell. It
        does not wait for a run that is under way, and that run does not undo it.

        Args:
            id: The record's id.
            caption: The new caption. It needs the original only if the recipe pools under captions.
            metadata: The new metadata, which replaces all the old. This runs no network.
            image: A new picture.
            defer: Store the caption now, and leave its vectors for `catch_up`.
            frame: The photograph within the scan, in pixels. An empty tuple has it found again.
            prints: The box of each print on the scan, in pixels. One box says that it is one
                picture, and an empty list has them found again.

        Raises:
            InputError: There is no such record, or an argument is malformed.
            ImageError: The picture is needed and cannot be read. New metadata is stored even so.
            StoreError: The index cannot be written, or this is a restricted view.

        Examples:
            >>> index.update("coins.png", metadata={"year": 1938, "access": "closed"})
            >>> index.get("coins.png").metadata["access"]
            'closed'
        """
        with self._parts.store.editing() as writer:
            stored = writer.require_record(id)
            wanted = Record(stored.id, b"", caption, metadata, frame=frame, prints=prints)
            maintenance.update(self._parts.indexer, writer, stored, wanted, image, defer)

    def remove(
        self, ids: str | Iterable[str], *, missing_ok: bool = False, erase: bool = False
    ) -> int:
        """Remove records in one commit, and keep them out of later runs over their folder.

        Args:
            ids: One id or several. A file's id means all its pages, and "a.tif#1" the first.
            missing_ok: Pass over ids that the index does not hold.
            erase: Also wipe from the index's files whatever is left of these records, and of all
                that was removed or replaced before. Their thumbnails leave this user's cache too.

        Returns:
            How many records were removed.

        Raises:
            InputError: An id is unknown. Nothing has then been removed.
            StoreError: The index or a thumbnail cannot be changed, or this is a restricted view.

        Examples:
            >>> index.remove(["coins.png", "unknown.png"], missing_ok=True)
            1
        """
        removed = maintenance.remove(self._parts.store, several(ids), missing_ok, erase)
        if erase:
            self._parts.searcher.galleries.forget()
            drop_stale_thumbnails(self)
        return removed

    def repoint(self, old: PathLike, new: PathLike) -> None:
        """Tell the index that its originals have moved.

        Args:
            old: The folder or address under which they were indexed.
            new: The one that holds them now.

        Raises:
            InputError: Nothing was indexed from `old`, or `new` is no folder.
        """
        with self._parts.store.writing() as writer:
            maintenance.repoint(writer, resolved(place_of(old)), resolved(place_of(new)))

    @at_work
    def catch_up(self) -> Report:
        """Bring the vectors up to date with the captions that were deferred.

        Returns:
            What became of each deferred record.

        Raises:
            StoreError: Another process is writing, or this is a restricted view.
        """
        with self._parts.store.writing() as writer:
            return self._parts.indexer.catch_up(writer, writer.deferred_ids())

    @at_work
    def read_lettering(self) -> Report:
        """Read signs and inscriptions by OCR, into the field "lettering".

        It reads only the pictures that it has not read yet, so it can be stopped and called again.

        Returns:
            A report, in which `updated` counts the pictures that were read now.

        Raises:
            Error: The extra `ocr` is not installed, or this is a restricted view.
        """
        return read_lettering(self._parts.store, self._parts.indexer.library.progress)

    def chosen_columns(self, folder: PathLike) -> ChosenColumns:
        """Return the columns by which a folder's catalogue was last read.

        Args:
            folder: The folder of pictures, as it was given to `read_collection`.

        Returns:
            What `read_collection` takes as `remembered`. It is empty for a folder that is new.

        Raises:
            StoreError: This is a restricted view.
        """
        self._parts.store.require_unrestricted()
        with self._parts.store.reading() as reader:
            return reader.chosen_columns(resolved(place_of(folder)))

    @at_work
    def _run(self, records: Iterable[Record], options: IngestOptions) -> Report:
        parts = self._parts
        report = run.add(parts.store, parts.indexer, records, options)
        # A search would only extend the tiers, and so keep a whitening that suits ever fewer.
        if report.added and not options.dry_run and parts.searcher.galleries.has_outgrown_its_fit():
            self.refit()
        return report
