"""Finding and opening the files of a catalogue, on a disk, in an object store or on the web."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from tgir.catalogue.reading import CATALOGUE_SUFFIXES
from tgir.catalogue.table import CatalogueFile
from tgir.errors import InputError, explain
from tgir.sources.kinds import kind_of
from tgir.sources.remote.address import Place, place_of, resolved

PathLike = str | os.PathLike[str]


def catalogue_files(given: PathLike | Sequence[PathLike]) -> list[CatalogueFile]:
    """Return the files that a user has named, and the catalogues in any folder among them.

    Raises:
        InputError: A file cannot be read, or a folder holds no catalogue.
    """
    names = [given] if isinstance(given, str | os.PathLike) else given
    if not names:
        raise InputError("The list of catalogues is empty. Name one, or give captions=None.")
    paths = {resolved(path): path for name in names for path in _files_at(place_of(name))}
    return [_opener(path) for path in paths.values()]


def _files_at(place: Place) -> list[Place]:
    """Return the catalogues in a folder, or the place itself if it is a file."""
    kind = kind_of(place)
    may_be_folder = (
        place.is_dir() if isinstance(place, Path) else kind.has_files and not place.suffix
    )
    if not may_be_folder:
        return [place]
    with _naming_faults(place):
        files = [file for source in kind.list_root(place) if (file := source.file)]
    if not files and not isinstance(place, Path):
        return [place]
    # Excel keeps a lock file, whose name starts with ~$, beside each workbook that is open.
    found = [file for file in files if _is_catalogue(file) and not file.name.startswith("~$")]
    if not found:
        raise InputError(
            f"{place} holds no file that ends in {', '.join(CATALOGUE_SUFFIXES)}. "
            "Name the catalogue's file itself."
        )
    return found


def _is_catalogue(file: Place) -> bool:
    """Judge a file by its suffix, and a .txt file by whether its first line has tabs."""
    if (suffix := file.suffix.lower()) != ".txt":
        return suffix in CATALOGUE_SUFFIXES
    with _opener(file).open() as opened:
        return b"\t" in opened.readline().strip()


def _opener(path: Place) -> CatalogueFile:
    """Read a file now, as an index may ask for it again later. XML is too large to keep."""
    if isinstance(path, Path) and path.suffix.lower() == ".xml":
        return CatalogueFile(path, partial(_opened, path.absolute()))
    with _naming_faults(path):
        return CatalogueFile(path, partial(io.BytesIO, kind_of(path.parent).read_bytes(path)))


def _opened(path: Path) -> BinaryIO:
    with _naming_faults(path):
        return path.open("rb")


@contextmanager
def _naming_faults(path: Place) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the catalogue {path}: {explain(error)}.") from error
