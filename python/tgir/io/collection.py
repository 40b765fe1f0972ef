"""A folder of scans, with its catalogue, as records."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, overload

from tgir.errors import InputError
from tgir.io.catalogue import Row, read_catalogue
from tgir.io.decoding import pages_of
from tgir.io.embedded import embedded_wording
from tgir.io.matching import FileNames, Matches, match_rows
from tgir.io.record import Record
from tgir.io.source import Source
from tgir.io.spelling import folded, id_spelling
from tgir.io.suffixes import FORMATS


@dataclass(frozen=True)
class _Listing:
    """A catalogue, and how it bears on one folder."""

    rows: Sequence[Row]
    roots: tuple[Path, Path]
    listed_as: str | None
    keep_unlisted: bool

    def match(self, files: FileNames) -> Matches:
        return match_rows(self.rows, files, self.roots, self.listed_as)

    def record(self, id: str, name: str, file: Path, page: int, matches: Matches) -> Record:
        """`name` is the id without its prefix."""
        root = self.roots[-1]
        said = matches.rows_of.get(name) or matches.rows_of.get(name_in(root, file), [])
        if not said and self.keep_unlisted:
            return Record(id, file, page=page, root=root)
        return Record(id, file, *_merge(said), page=page, root=root, author="catalogue")


@dataclass(frozen=True, repr=False)
class Collection(Sequence[Record]):
    """A sequence of records, which also tells what could not be matched or was passed over."""

    root: Path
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
    _listing: _Listing | None = None
    _names: Sequence[str] = ()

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

    def records_for(self, known: Mapping[str, tuple[Path, int]]) -> list[Record]:
        """What the catalogue says of ids that this folder once gave, with their files and pages."""
        starts = {id: id.rfind(name_in(self.root, file)) for id, (file, _) in known.items()}
        names = {id: id[start:] for id, start in starts.items() if start >= 0}
        if not (self._listing and names):
            return []
        files = (name_in(self.root, known[id][0]) for id in names)
        matches = self._listing.match(FileNames({*self._names, *names.values(), *files}))
        return [self._listing.record(id, name, *known[id], matches) for id, name in names.items()]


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

    An id is `prefix` followed by the file's path inside the folder. `listed_as` is what the
    catalogue's paths call the folder, if that is not plain. When it is indexed, a file without a
    row loses what a catalogue gave it, unless `keep_unlisted`; `only_catalogued` removes it.
    """
    if keep_unlisted and only_catalogued:
        raise InputError("Give --keep-unlisted or --only-catalogued, not both.")
    if captions is None and (image_column or caption_columns or skip_columns or only_catalogued):
        raise InputError("Those options are for a catalogue. Name it with --captions.")
    root = Path(folder).resolve()
    pages, others = _pictures_in(root)
    sidecars = {str(path).lower(): path for path in others if path.suffix.lower() == ".xmp"}
    names = [name for name, _, _ in pages]
    listing, matches, notes = None, Matches(), list[str]()
    if captions is not None:
        files = FileNames(dict.fromkeys(names))
        catalogue = read_catalogue(
            Path(captions),
            image_column,
            _several(caption_columns),
            encoding,
            _several(skip_columns),
            files.has,
        )
        roots = Path(os.path.normpath(Path(folder).absolute())), root
        listing = _Listing(catalogue.rows, roots, listed_as, keep_unlisted)
        matches, notes = listing.match(files), catalogue.notes
        if pages and listing.rows and not matches.rows_of and not matches.ambiguous:
            raise InputError(
                f"No row of {captions} names a file in {folder}: the first row has "
                f"{listing.rows[0].image!r:.200}, and the first file is {names[0]!r}. Check the "
                "folder, choose another column with --image-column, or give the catalogue's name "
                "for the folder with --listed-as."
            )

    records = [
        listing.record(prefix + name, name, file, page, matches)
        if listing
        else _self_described(Record(prefix + name, file, page=page, root=root), file, sidecars)
        for name, file, page in pages
    ]
    if captioned := 0 if listing else sum(bool(record.caption) for record in records):
        notes.append(f"{captioned:,} of {len(records):,} files have captions of their own.")
    own_names = dict.fromkeys(name_in(root, file) for _, file, _ in pages) if listing else ()
    collection = Collection(
        root,
        [record for record in records if record.caption is not None or not only_catalogued],
        matches.without_file,
        matches.ambiguous,
        [name for name in own_names if name not in matches.rows_of],
        Counter(path.suffix.lower() for path in others),
        list(_disagreements(matches)),
        notes,
        only_catalogued,
        [record for record in records if record.caption is None and only_catalogued],
        listing,
        names,
    )
    if not root.is_dir():
        raise NoPicturesError(
            f"{folder} is not a folder. Name the folder that holds the pictures.", collection
        )
    if not pages:
        raise NoPicturesError(
            f"{folder} holds no pictures. tgir reads {', '.join(FORMATS)} files.", collection
        )
    return collection


def name_in(root: Path, file: Path) -> str:
    """A file's id, but for any prefix. It is the same in every locale."""
    inside = os.fsencode(file).removeprefix(os.fsencode(root)).lstrip(b"/")
    return id_spelling(inside.decode(errors="surrogateescape")) or "."


def _pictures_in(root: Path) -> tuple[list[tuple[str, Path, int]], list[Path]]:
    """Each page's name, file and frame; and the files that are not pictures."""
    pages, others = [], []
    for source in Source.listed(root) if root.is_dir() else ():
        name = name_in(root, path := root / str(source.path))
        frames = pages_of(source) or [0] * path.is_dir()
        pages += [
            (name + (f"#{number}" if number > 1 else ""), path, frame)
            for number, frame in enumerate(frames, 1)
        ]
        if not frames:
            others.append(path)
    return pages, others


def _self_described(record: Record, file: Path, sidecars: Mapping[str, Path]) -> Record:
    """`sidecars` are keyed by their paths in lower case."""
    names = (f"{file}.xmp", str(file.with_suffix(".xmp"))) if sidecars else ()
    sidecar = next(filter(None, (sidecars.get(name.lower()) for name in names)), None)
    source, beside = Source.of(file, record.page), Source.of(sidecar) if sidecar else None
    with suppress(OSError):  # it then keeps its wording, and fails as a picture
        if source.is_there() and (beside is None or beside.is_there()):
            caption, metadata = embedded_wording(source, beside)
            return replace(record, caption=caption, metadata=metadata, author="file")
    return record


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
