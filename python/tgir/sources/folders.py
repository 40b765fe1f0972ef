"""Reading a folder of scans, on disk or in an object store, together with its catalogue."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from tgir.catalogue.assembly import Catalogue
from tgir.catalogue.choices import CatalogueReading, ChosenColumns, column_names
from tgir.catalogue.matching import FileNames
from tgir.catalogue.reading import read_catalogue
from tgir.catalogue.roles import CHOICES, Roles, named_roles
from tgir.errors import InputError, explain
from tgir.pictures.suffixes import FORMATS
from tgir.sources.catalogue_files import PathLike, catalogue_files
from tgir.sources.collection import Collection, Findings, Holdings
from tgir.sources.joining import CatalogueJoin
from tgir.sources.kinds import kind_of
from tgir.sources.listing import Contents, Inventory, ListedPicture, name_of
from tgir.sources.record import Record
from tgir.sources.remote.address import Place, place_of, resolved
from tgir.sources.source import Source


class NoPicturesError(InputError):
    """The folder is missing or empty.

    Attributes:
        collection: A collection without records. Adding it to an index still applies the catalogue
            to the records that are there.
    """

    def __init__(self, message: str, collection: Collection) -> None:
        super().__init__(message)
        self.collection = collection


def read_collection(
    folder: str | os.PathLike[str],
    captions: PathLike | Sequence[PathLike] | None = None,
    *,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    image_column: str | None = None,
    caption_columns: str | Sequence[str] = (),
    skip_columns: str | Sequence[str] | None = None,
    encoding: str = "utf-8",
    prefix: str = "",
    listed_as: str | None = None,
    keep_unlisted: bool = False,
    only_catalogued: bool = False,
    remembered: ChosenColumns | None = None,
) -> Collection:
    """Make a record for each picture in a folder, with the wording that its catalogue gives it.

    Args:
        folder: The folder, on a disk or in an object store, as "s3://bucket/scans/".
        captions: The catalogue: a file, a folder of files, or a list of those. Without one, each
            file's own caption is used.
        columns: The column or columns for a role, as in {"date": "Datierung"}, or "" for none. The
            other roles are proposed from the columns' names and values.
        image_column: The column that names the files, which is the role "file".
        caption_columns: The columns that alone give the caption. They have the role "title", and no
            description stands in where they are empty.
        skip_columns: The columns that are not to be stored. By default, an index skips those that
            it skipped before.
        encoding: The catalogue's encoding, by Python's name for it.
        prefix: What an id has before the file's path inside the folder.
        listed_as: What the catalogue's paths call the folder, if that is not plain.
        keep_unlisted: A record whose file has no row keeps what a catalogue gave it earlier.
        only_catalogued: A file that has no row is left out, and its record is removed.
        remembered: What `Index.chosen_columns` gave. An index holds a collection to its columns
            in any case, so this is needed only where they could no longer be guessed, or to see
            the records as they will be indexed.

    Returns:
        The records, with an account of what could not be matched.

    Raises:
        InputError: The folder holds no pictures, or the catalogue cannot be read or names none.
    """
    if keep_unlisted and only_catalogued:
        raise InputError("Give --keep-unlisted or --only-catalogued, not both.")
    named = _named_columns(columns, image_column, caption_columns)
    if captions is None and (named or skip_columns or only_catalogued):
        raise InputError("Those options are for a catalogue. Name it with --captions.")
    folder = place_of(folder)
    root = resolved(folder)
    # A folder that cannot be listed is reported last, with its catalogue, which can close records.
    inventory, fault = Inventory(root), None
    if reason := kind_of(root).why_unusable(folder):
        fault = f"{reason}. Name the folder that holds the pictures."
    else:
        try:
            inventory = Inventory.of(root, with_wording=captions is None)
        except OSError as error:
            fault = f"Cannot list {root}: {explain(error)}."

    options = None
    if captions is not None:
        files = catalogue_files(captions)
        unnamed_roles = {*CHOICES, *["skipped"] * (skip_columns is None)} - named.keys()
        options = _CatalogueOptions(
            str(files[0].path) if len(files) == 1 else "the catalogue",
            parse=partial(
                read_catalogue,
                files,
                named=named,
                skip_columns=None if skip_columns is None else column_names(skip_columns),
                encoding=encoding,
            ),
            unnamed_roles=frozenset(unnamed_roles),
            unlisted="keep" if keep_unlisted else "remove" if only_catalogued else "strip",
            listed_as=listed_as,
            remembered=remembered or ChosenColumns(),
        )

    # Objects are opened only later, when an index may be able to say what they hold. Their names
    # are enough to find a catalogue's faults now.
    is_deferred = inventory.needs_requests
    contents = inventory.by_names() if is_deferred else inventory.contents()
    listed = _Folder(folder, inventory, prefix, options, None if is_deferred else contents)
    findings = listed.findings(contents)
    collection = Collection(root, listed.read, None if is_deferred else findings)
    if fault or not contents.pages:
        raise NoPicturesError(fault or _holds_no_pictures(folder), collection)
    return collection


def _named_columns(
    columns: Mapping[str, str | Sequence[str]] | None,
    image_column: str | None,
    caption_columns: str | Sequence[str],
) -> Roles:
    """Return the columns that the user has named, by whichever option, for each role."""
    if not isinstance(columns, Mapping | None):
        raise InputError('Give columns as a mapping, such as {"date": "Datierung"}.')
    named = named_roles(columns or {})
    if (image_column and "file" in named) or (caption_columns and "title" in named):
        raise InputError("A role is named twice. Leave out --image-column or --caption-column.")
    if image_column:
        named["file"] = [image_column]
    if titles := column_names(caption_columns):  # These alone give the caption.
        named = {"description": [], **named, "title": titles}
    if named.get("file") == []:
        raise InputError("Some column must name the files. Give its name after --column file=.")
    return named


class _CatalogueOptions(NamedTuple):
    """A catalogue, and how the user wants it read."""

    name: str
    parse: Callable[..., Catalogue]
    unnamed_roles: frozenset[str]
    unlisted: Literal["strip", "keep", "remove"]
    listed_as: str | None
    remembered: ChosenColumns


@dataclass(frozen=True)
class _Folder:
    """A folder that has been listed, and can be read again for an index with no second listing."""

    given: Place
    inventory: Inventory
    prefix: str
    options: _CatalogueOptions | None
    contents: Contents | None
    """Its pictures, or None while objects are still to be opened."""

    def read(self, holdings: Holdings | None) -> Findings:
        """Make the records for an index that has these holdings, opening objects if need be."""
        columns = holdings.columns if holdings else None
        if self.contents is not None:
            return self.findings(self.contents, columns)
        indexed = None
        if holdings:
            held = holdings.sources().items()
            indexed = {n.removeprefix(self.prefix): s for n, s in held if n.startswith(self.prefix)}
        contents = self.inventory.contents(indexed)
        if not (contents.pages or contents.unread):
            raise InputError(_holds_no_pictures(self.given))
        return self.findings(contents, columns)

    def findings(self, contents: Contents, columns: ChosenColumns | None = None) -> Findings:
        """Make a record for each picture, reading any catalogue by the given columns."""
        if self.options:
            found = self._catalogued(contents, self.options, columns or self.options.remembered)
        else:
            records = [_self_described(self.prefix, page) for page in contents.pages]
            captioned = sum(bool(record.caption) for record in records)
            read = sum(page.wording is not None for page in contents.pages)
            note = f"Files with captions of their own: {captioned:,} of {read:,}."
            found = Findings(records, notes=[note] if captioned else [])
        return replace(
            found,
            other_files=Counter(contents.other_suffixes),
            unread={self.prefix + name: reason for name, reason in contents.unread.items()},
            doubtful=frozenset([*contents.unread, *contents.uncounted]),
        )

    def _catalogued(
        self, contents: Contents, options: _CatalogueOptions, columns: ChosenColumns
    ) -> Findings:
        """Parse the catalogue, match its rows to the pictures, and account for what is left over.

        Raises:
            InputError: The catalogue cannot be read, or no row names any of the files.
        """
        pages, given = contents.pages, self.given
        files = FileNames(names := [*(page.name for page in pages), *contents.unread])
        catalogue = options.parse(names_a_file=files.has, remembered=columns)
        reading = CatalogueReading(
            catalogue.tables, options.unnamed_roles, options.unlisted, guided_by=columns
        )
        unresolved = Path(os.path.normpath(given.absolute())) if isinstance(given, Path) else given
        roots = unresolved, self.inventory.root
        join = CatalogueJoin(catalogue.rows, files, roots, options.listed_as, reading)
        del files  # The records that are made next can then use its memory.
        matches = join.matches
        if pages and catalogue.rows and not matches.names_some_file:
            raise InputError(
                f"No row of {options.name} names a file in {given}: the first row has "
                f"{catalogue.rows[0].image!r:.200}, and the first file is {pages[0].name!r}. Check "
                "the folder, choose another column with --image-column, or give the catalogue's "
                "name for the folder with --listed-as."
            )
        records = [join.record(self.prefix + page.name, page.name, page.source) for page in pages]
        only_catalogued = options.unlisted == "remove"
        file_names = dict.fromkeys(name_of(page.source.path) for page in pages)
        return Findings(
            records=[r for r in records if r.caption is not None or not only_catalogued],
            rows_without_file=[row for row in matches.without_file if not row.is_parent],
            ambiguous_rows=matches.ambiguous,
            files_without_row=[name for name in file_names if not matches.has_row(name)],
            disagreements=list(join.disagreements()),
            notes=catalogue.notes,
            left_out=[r for r in records if r.caption is None and only_catalogued],
            reading=reading,
            has_several_origins=len({row.origin for row in catalogue.rows}) > 1,
            records_for=partial(_records_of_absent_files, join, names),
        )


def _records_of_absent_files(
    join: CatalogueJoin, present: Sequence[str], known: Mapping[str, Source]
) -> list[Record]:
    """Match the catalogue again, as if the files of these known records were still there."""
    starts = {id: id.rfind(name_of(source.path)) for id, source in known.items()}
    if not (names := {id: id[start:] for id, start in starts.items() if start >= 0}):
        return []
    files = (name_of(known[id].path) for id in names)
    join = join.with_files(FileNames([*present, *files, *names.values()]))
    return [join.record(id, name, known[id]) for id, name in names.items()]


def _holds_no_pictures(folder: Place) -> str:
    return f"{folder} holds no pictures. tgir reads {', '.join(FORMATS)} files."


def _self_described(prefix: str, page: ListedPicture) -> Record:
    """Make the record of a picture that has no catalogue, with any wording from its own file."""
    name, source, wording = page
    return Record(
        prefix + name,
        source.image,
        *(wording or (None, None)),
        page=source.page,
        root=source.root,
        author="file" if wording else "caller",
    )
