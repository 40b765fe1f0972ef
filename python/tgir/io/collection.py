"""A folder of scans, on disk or in an object store, with its catalogue, as records."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, overload

from tgir.errors import InputError
from tgir.io.catalogue import Row, read_catalogue
from tgir.io.listing import Contents, Page, contents_of, name_of
from tgir.io.matching import FileNames, Matches, match_rows
from tgir.io.record import Record
from tgir.io.remote.address import Address, Place, place_of, resolved
from tgir.io.remote.visit import RemoteError
from tgir.io.source import Source
from tgir.io.spelling import folded
from tgir.io.suffixes import FORMATS


class Skipped(NamedTuple):
    """A canvas or document that gives no record, such as a sound."""

    id: str
    reason: str


@dataclass(frozen=True)
class _Listing:
    """A catalogue, and how it bears on one folder."""

    rows: Sequence[Row]
    roots: tuple[Place, Place]
    listed_as: str | None
    keep_unlisted: bool

    def match(self, files: FileNames) -> Matches:
        return match_rows(self.rows, files, self.roots, self.listed_as)

    def record(self, id: str, name: str, source: Source, matches: Matches) -> Record:
        """`name` is the id without its prefix."""
        image, page, root = source.image, source.page, source.root
        said = matches.rows_of.get(name) or matches.rows_of.get(name_of(source.path), [])
        if not said and self.keep_unlisted:
            return Record(id, image, page=page, root=root)
        return Record(id, image, *_merge(said), page=page, root=root, author="catalogue")


@dataclass(frozen=True, repr=False)
class Collection(Sequence[Record]):
    """A sequence of records, which also tells what could not be matched or was passed over."""

    root: Place
    records: list[Record]
    rows_without_file: list[Row]
    ambiguous_rows: list[Row]
    files_without_row: list[str]
    other_files: Counter[str]
    """How many files with each suffix were not taken for pictures."""
    disagreements: list[str] = field(default_factory=list)
    """Each file whose rows give a field different values, with their lines and the fields."""
    notes: list[str] = field(default_factory=list)
    """What its owner should know of how the catalogue was read."""
    only_catalogued: bool = False
    left_out: list[Record] = field(default_factory=list)
    """With `only_catalogued`, the pictures that have no row."""
    skipped: list[Skipped] = field(default_factory=list)
    """The canvases and IIIF documents that hold no picture, each with its reason."""
    unread: dict[str, str] = field(default_factory=dict)
    """Why, for each manifest or object that could not be read. Their records are never removed."""
    _listing: _Listing | None = None
    _names: Sequence[str] = ()
    _doubtful: frozenset[str] = frozenset()
    """The names of objects, and addresses of IIIF documents, that may hold more than was seen."""

    @overload
    def __getitem__(self, at: int) -> Record: ...
    @overload
    def __getitem__(self, at: slice) -> list[Record]: ...
    def __getitem__(self, at: int | slice) -> Record | list[Record]:
        return self.records[at]

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)

    def records_for(self, known: Mapping[str, Source]) -> list[Record]:
        """What the catalogue says of ids that this folder once gave, with their sources."""
        starts = {id: id.rfind(name_of(source.path)) for id, source in known.items()}
        names = {id: id[start:] for id, start in starts.items() if start >= 0}
        if not (self._listing and names):
            return []
        files = (name_of(known[id].path) for id in names)
        matches = self._listing.match(FileNames({*self._names, *names.values(), *files}))
        return [self._listing.record(id, name, known[id], matches) for id, name in names.items()]

    def may_hide(self, source: Source) -> bool:
        """Whether it lay in a part that could not be read, and so may still be there."""
        if not self._doubtful:
            return False
        places = (self.root, *source.iiif.trail) if source.iiif else (name_of(source.path),)
        return not self._doubtful.isdisjoint(places)


class NoPicturesError(InputError):
    """The folder is missing or empty. Its `collection` still has the catalogue for known ids."""

    def __init__(self, message: str, collection: Collection) -> None:
        super().__init__(message)
        self.collection = collection


def read_collection(
    folder: str | os.PathLike[str],
    captions: str | os.PathLike[str] | None = None,
    *,
    image_column: str | None = None,
    caption_columns: str | Sequence[str] = (),
    skip_columns: str | Sequence[str] = (),
    encoding: str = "utf-8",
    prefix: str = "",
    listed_as: str | None = None,
    keep_unlisted: bool = False,
    only_catalogued: bool = False,
) -> Collection:
    """A record for each picture under `folder`, captioned by the table `captions` or by its file.

    Either may be in an object store, as "s3://bucket/scans/".
    An id is `prefix` followed by the file's path inside the folder. `listed_as` is what the
    catalogue's paths call the folder, if that is not plain. When it is indexed, a file without a
    row loses what a catalogue gave it, unless `keep_unlisted`; `only_catalogued` removes it.
    """
    if keep_unlisted and only_catalogued:
        raise InputError("Give --keep-unlisted or --only-catalogued, not both.")
    if captions is None and (image_column or caption_columns or skip_columns or only_catalogued):
        raise InputError("Those options are for a catalogue. Name it with --captions.")
    root = resolved(folder := place_of(folder))
    if isinstance(root, Address) and root.is_web:
        raise InputError(f"{root} cannot be listed as a folder. For IIIF, use tgir.read_iiif.")
    fault = None
    if isinstance(root, Path) and not root.is_dir():
        fault = f"{folder} is not a folder. Name the folder that holds the pictures."
    try:
        contents = contents_of(root, with_wording=captions is None)
    except RemoteError as error:
        contents, fault = Contents(), f"Cannot list {root}: {error}."
    pages = contents.pages
    names = [*(page.name for page in pages), *contents.unread]
    listing, matches, notes = None, Matches(), list[str]()
    if captions is not None:
        files = FileNames(dict.fromkeys(names))
        catalogue = read_catalogue(
            captions := place_of(captions),
            image_column,
            _several(caption_columns),
            encoding,
            _several(skip_columns),
            files.has,
        )
        given = Path(os.path.normpath(folder.absolute())) if isinstance(folder, Path) else root
        listing = _Listing(catalogue.rows, (given, root), listed_as, keep_unlisted)
        matches, notes = listing.match(files), catalogue.notes
        if pages and listing.rows and not matches.rows_of and not matches.ambiguous:
            raise InputError(
                f"No row of {captions} names a file in {folder}: the first row has "
                f"{listing.rows[0].image!r:.200}, and the first file is {names[0]!r}. Check the "
                "folder, choose another column with --image-column, or give the catalogue's name "
                "for the folder with --listed-as."
            )

    records = [
        listing.record(prefix + page.name, page.name, page.source, matches)
        if listing
        else _self_described(prefix, page)
        for page in pages
    ]
    if captioned := 0 if listing else sum(bool(record.caption) for record in records):
        notes.append(f"{captioned:,} of {len(records):,} files have captions of their own.")
    own_names = dict.fromkeys(name_of(page.source.path) for page in pages) if listing else ()
    collection = Collection(
        root,
        [record for record in records if record.caption is not None or not only_catalogued],
        matches.without_file,
        matches.ambiguous,
        [name for name in own_names if name not in matches.rows_of],
        Counter(contents.other_suffixes),
        list(_disagreements(matches)),
        notes,
        only_catalogued,
        [record for record in records if record.caption is None and only_catalogued],
        unread={prefix + name: reason for name, reason in contents.unread.items()},
        _listing=listing,
        _names=names,
        _doubtful=frozenset(contents.unread),
    )
    if fault or not names:
        empty = f"{folder} holds no pictures. tgir reads {', '.join(FORMATS)} files."
        raise NoPicturesError(fault or empty, collection)
    return collection


def _self_described(prefix: str, page: Page) -> Record:
    name, source, wording = page
    return Record(
        prefix + name,
        source.image,
        *(wording or (None, None)),
        page=source.page,
        root=source.root,
        author="file" if wording else "caller",
    )


def _several(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _merge(rows: list[Row]) -> tuple[str | None, dict[str, Any] | None]:
    """All that the rows say of one file. Where they differ, a field becomes a list."""
    if not rows:
        return None, None
    fields: dict[str, list[str]] = {}
    for row in rows:
        for name, value in row.metadata.items():
            values = [value] if isinstance(value, str) else value
            fields[name] = list(dict.fromkeys([*fields.get(name, []), *values]))
    caption = "\n".join(dict.fromkeys(row.caption for row in rows if row.caption))
    return caption, {name: found[0] if len(found) == 1 else found for name, found in fields.items()}


def _disagreements(matches: Matches) -> Iterable[str]:
    """Rows that differ only in their captions just say more of one picture."""
    for name, rows in matches.rows_of.items():
        first: dict[str, str] = {}
        said = ((key, folded(str(value))) for row in rows for key, value in row.metadata.items())
        if len(rows) > 1 and (
            differing := {k: None for k, v in said if first.setdefault(k, v) != v}
        ):
            lines = ", ".join(str(row.line) for row in rows)
            yield f"{name} (lines {lines}: {', '.join(differing)})"
