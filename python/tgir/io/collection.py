"""A folder of scans, with its catalogue, as records."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

from tgir.errors import InputError
from tgir.io.catalogue import Row, read_catalogue
from tgir.io.decoding.base import FORMATS, SUFFIXES
from tgir.io.matching import Matches, match_rows
from tgir.io.pages import tiff_pages
from tgir.io.record import Record
from tgir.io.spelling import id_spelling

# Where file servers and Windows keep previews and deleted files.
SYSTEM_FOLDERS = ("@eadir", "#recycle", "$recycle.bin", "system volume information")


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

    @overload
    def __getitem__(self, at: int) -> Record: ...
    @overload
    def __getitem__(self, at: slice) -> list[Record]: ...
    def __getitem__(self, at: int | slice) -> Record | list[Record]:
        return self.records[at]

    def __len__(self) -> int:
        return len(self.records)


def read_collection(
    folder: str | os.PathLike[str],
    captions: str | os.PathLike[str] | None = None,
    *,
    image_column: str | None = None,
    caption_columns: str | Sequence[str] = (),
    encoding: str = "utf-8",
    prefix: str = "",
) -> Collection:
    """A record for each picture under `folder`, with its caption from the table `captions`.

    An id is `prefix` followed by the file's path inside the folder.
    """
    root = Path(folder).resolve()
    if not root.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that holds the pictures.")
    files, other_files = list[tuple[str, Path]](), Counter[str]()
    for path in _walk(root):
        if path.suffix.lower() in SUFFIXES or path.is_dir():
            files.append((id_spelling(_as_utf8(path.relative_to(root))), path))
        else:
            other_files[path.suffix.lower()] += 1
    if not files:
        raise InputError(f"{folder} holds no pictures. tgir reads {', '.join(FORMATS)} files.")

    pages = {
        (name, path): {
            name + (f"#{number}" if number > 1 else ""): frame
            for number, frame in enumerate(_frames(path), 1)
        }
        for name, path in files
    }
    matches = Matches()
    if captions is not None:
        columns = [caption_columns] if isinstance(caption_columns, str) else caption_columns
        rows = read_catalogue(Path(captions), image_column, columns, encoding)
        matches = match_rows(rows, dict.fromkeys(n for names in pages.values() for n in names))
        if rows and not matches.rows_of and not matches.ambiguous:
            raise InputError(
                f"No row of {captions} names a file in {folder}: the first row has "
                f"{rows[0].image!r}, and the first file is {files[0][0]!r}. "
                "Check the folder, or choose another column with --image-column."
            )
    elif image_column or caption_columns:
        raise InputError("Columns are named, but no catalogue. Name it with --captions.")

    records = []
    for (name, path), frames in pages.items():
        for page, frame in frames.items():
            said = matches.rows_of.get(page) or matches.rows_of.get(name, [])
            records.append(Record(prefix + page, path, *_merge(said), page=frame, root=root))
    without_row = [name for name, _ in files if captions and name not in matches.rows_of]
    return Collection(
        root, records, matches.without_file, matches.ambiguous, without_row, other_files
    )


def _as_utf8(path: Path) -> str:
    """Whatever the locale."""
    return os.fsencode(path.as_posix()).decode(errors="surrogateescape")


def _frames(path: Path) -> list[int]:
    return tiff_pages(path) if path.suffix.lower() in FORMATS["TIFF"] and path.is_file() else [0]


def _walk(root: Path) -> Iterator[Path]:
    """Files that are not hidden, then unreadable folders, so that those fail with a reason."""
    unreadable: list[OSError] = []
    linked: set[Path] = set()

    def worth_entering(folder: Path) -> bool:
        if folder.name.startswith(".") or folder.name.lower() in SYSTEM_FOLDERS:
            return False
        if not folder.is_symlink():
            return True
        target = folder.resolve()
        known = target in linked or target.is_relative_to(root) or root.is_relative_to(target)
        linked.add(target)
        return not known

    for parent, folders, names in os.walk(root, onerror=unreadable.append, followlinks=True):
        folders[:] = [name for name in sorted(folders) if worth_entering(Path(parent, name))]
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
    yield from (Path(error.filename) for error in unreadable)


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
