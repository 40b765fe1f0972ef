"""Finding the pictures under a root, with their pages and the captions that they carry.

A root is listed first, which opens no file. Only then are the headers read, and on another machine
only those that neither the cache nor the index's stamps can answer for.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from tgir.pictures.suffixes import SUFFIXES
from tgir.sources.headers import (
    EmbeddedWording,
    Fault,
    Headers,
    ListedFile,
    Pages,
    RemoteHeaders,
    UncountedPagesError,
    suffix_of,
)
from tgir.sources.kinds import kind_of
from tgir.sources.remote import objects
from tgir.sources.remote.address import Place
from tgir.sources.remote.session import RemoteError
from tgir.sources.remote.stamps import HeaderSummary, SidecarOrientation, version_in
from tgir.sources.source import Source
from tgir.text.spelling import id_spelling

Indexed = Mapping[str, Source]
"""The sources that an index has stored, with their stamps, by id without any prefix."""


class ListedPicture(NamedTuple):
    """One picture of a listed file. Its `name` is its id without any prefix."""

    name: str
    source: Source
    wording: EmbeddedWording | None
    """Its file's own caption and metadata. None leaves a record's as they are."""


@dataclass
class Contents:
    """The pictures under a root, and what else is there."""

    pages: list[ListedPicture] = field(default_factory=list)
    other_suffixes: list[str] = field(default_factory=list)
    """The suffix of each file that is not a picture."""
    unread: dict[str, str] = field(default_factory=dict)
    """The reason, for each object whose pages or wording could not be read."""
    uncounted: list[str] = field(default_factory=list)
    """The files that could not be opened, and so are listed with their first page alone."""


@dataclass(frozen=True)
class Inventory:
    """The files under a root, none of which has been opened.

    Listing is kept apart from reading headers, so that an index can first say which objects it
    already knows.
    """

    root: Place
    files: Sequence[ListedFile] = ()

    @classmethod
    def of(cls, root: Place, with_wording: bool) -> Self:
        """List a folder, an object store or any other root that has files.

        Args:
            root: What to list.
            with_wording: Whether the captions that the files carry are wanted.

        Raises:
            OSError: The root cannot be listed.
        """
        sources = list(kind_of(root).list_root(root))
        sidecars = {path: s for s in sources if (path := str(s.path).lower()).endswith(".xmp")}
        return cls(root, [ListedFile(s, _sidecar(s, sidecars), with_wording) for s in sources])

    @property
    def needs_requests(self) -> bool:
        """Whether `contents` may have to read objects, and so gains by knowing an index."""
        return kind_of(self.root).is_remote and any(file.needs_reading for file in self.files)

    def by_names(self) -> Contents:
        """Guess the contents without reading: a file that would be read counts as one picture."""
        return self._gathered(
            _pages(file, [(0, None)] if file.needs_reading else file.pages()) for file in self.files
        )

    def contents(self, indexed: Indexed | None = None) -> Contents:
        """Find each file's pages, and its wording if that is wanted.

        Args:
            indexed: What the index that is being updated holds under this root. An object that
                it holds unchanged is not read, and its pages have no wording unless the cache
                has that. An archived object that is new or has changed still gives pages, so
                that its catalogue row applies. They fail when they are fetched.
        """
        if not kind_of(self.root).is_remote:
            return self._gathered(map(_local_pages, self.files))
        wanted = [file for file in self.files if file.needs_reading]
        remote, held = RemoteHeaders(self.root, wanted), _by_file(indexed or {})
        found: dict[object, list[ListedPicture] | Fault] = {}
        for file in wanted:
            if (headers := remote.cached(file)) is not None:
                found[file.source.path] = _stamped_pages(file, headers)
            elif pages := _unchanged_pages(file, held[file.source.path]):
                found[file.source.path] = pages

        unknown = [file for file in wanted if file.source.path not in found]
        for file, answer in zip(unknown, remote.read(unknown), strict=True):
            path = file.source.path
            if not isinstance(answer, Exception):
                found[path] = _stamped_pages(file, answer)
            elif indexed is not None and _is_refused_as_archived(file, answer):
                found[path] = _archived_pages(file, held[path]) or answer
            else:
                found[path] = answer
        return self._gathered(
            found[file.source.path] if file.source.path in found else _pages(file, file.pages())
            for file in self.files
        )

    def _gathered(self, outcomes: Iterable[list[ListedPicture] | Fault]) -> Contents:
        """Sort into one `Contents` the pages or fault of each file, given in the files' order."""
        contents = Contents()
        for file, outcome in zip(self.files, outcomes, strict=True):
            source = file.source
            if isinstance(outcome, UncountedPagesError):
                contents.uncounted.append(name_of(source.path))
                is_picture = suffix_of(source) in SUFFIXES
                outcome = _pages(file, [(0, None)]) if is_picture else []
            if isinstance(outcome, RemoteError):
                contents.unread[name_of(source.path)] = f"Cannot read {source}: {outcome}."
            elif outcome:
                contents.pages += outcome
            else:
                contents.other_suffixes.append(suffix_of(source))
        return contents


def name_of(path: Path | str | None) -> str:
    """Return the id, without any prefix, of the file at this path inside its root."""
    return id_spelling(os.fsencode(path or "").decode(errors="surrogateescape")) or "."


def _sidecar(source: Source, sidecars: Mapping[str, Source]) -> Source | None:
    """Find a file's sidecar among `sidecars`, which are keyed by their paths in lower case."""
    if not sidecars:
        return None
    stem = (path := str(source.path).lower()).removesuffix(PurePosixPath(path).suffix)
    return sidecars.get(f"{path}.xmp") or sidecars.get(f"{stem}.xmp")


def _pages(file: ListedFile, pages: Pages, stamp: str | None = None) -> list[ListedPicture]:
    """Return a picture for each of a file's pages, named `a.tif`, `a.tif#2` and so on."""
    name, stamp = name_of(file.source.path), stamp or file.source.stamp
    return [
        ListedPicture(
            name if number == 1 else f"{name}#{number}",
            replace(file.source, page=frame, stamp=stamp),
            wording,
        )
        for number, (frame, wording) in enumerate(pages, 1)
    ]


def _local_pages(file: ListedFile) -> list[ListedPicture] | Fault:
    try:
        return _pages(file, file.pages())
    except UncountedPagesError as error:
        return error


def _stamped_pages(file: ListedFile, headers: Headers) -> list[ListedPicture]:
    """Make an object's pages, with stamps that will spare the next run from reading it."""
    frames = tuple(frame for frame, _ in headers.pages)
    orientation = SidecarOrientation(_sidecar_version(file), headers.orientation)
    summary = HeaderSummary(frames, _sidecar_stamp(file), orientation)
    return _pages(file, headers.pages, summary.added_to(file.source.stamp))


def _sidecar_stamp(file: ListedFile) -> str | None:
    """Return the version of a file's sidecar: "" if it has none, and None if it is not wanted."""
    return _sidecar_version(file) if file.with_wording else None


def _sidecar_version(file: ListedFile) -> str:
    return version_in(file.sidecar.stamp) if file.sidecar else ""


def _by_file(indexed: Indexed) -> defaultdict[object, dict[str, Source]]:
    """Group an index's pages by their path, leaving out ids that a program has chosen."""
    held = defaultdict[object, dict[str, Source]](dict)
    for name, source in indexed.items():
        own = name_of(source.path)
        if name.startswith(own) and re.fullmatch(r"(#\d+)?", name[len(own) :]):
            held[source.path][name] = source
    return held


def _unchanged_stamps(file: ListedFile, held: Indexed) -> list[str | None]:
    """Return the stored stamps that are of the object as it is now."""
    return [each.stamp for each in held.values() if version_in(each.stamp) == file.source.stamp]


def _stored_summary(file: ListedFile, held: Indexed) -> HeaderSummary | None:
    """Return what an earlier run found in the headers of this very version of an object."""
    return next(filter(None, map(HeaderSummary.in_stamp, _unchanged_stamps(file, held))), None)


def _unchanged_pages(file: ListedFile, held: Indexed) -> list[ListedPicture]:
    """Return an object's pages from what the index holds of it, or none if it must be read."""
    if not (summary := _stored_summary(file, held)):
        # A stamp without summary does not show that every page was indexed, so the object is
        # read once more. An archived one cannot be, and asking every night would be in vain.
        is_unreadable = file.source.is_archived and _unchanged_stamps(file, held)
        return _archived_pages(file, held) if is_unreadable else []
    if not summary.orientation and file.source.is_archived:
        return _archived_pages(file, held)  # An earlier release read it, and it cannot be read now.
    sidecar, orientation = summary.orientation or ("", 0)
    if sidecar != _sidecar_version(file):
        return []
    pages = _stamped_pages(file, Headers([(frame, None) for frame in summary.frames], orientation))
    if file.with_wording:
        # The index has the present wording only if each page was stored with this very sidecar.
        stored = {name: source.stamp for name, source in held.items()}
        if any(stored.get(page.name) != page.source.stamp for page in pages):
            return []
    return pages


def _is_refused_as_archived(file: ListedFile, error: Fault) -> bool:
    """Tell whether the object itself is archived, rather than its sidecar."""
    return isinstance(error, objects.ArchivedError) and error.path == file.source.path


def _archived_pages(file: ListedFile, held: Indexed) -> list[ListedPicture]:
    """Return the pages that an object which cannot be read was last known to have, or its first.

    There are none if only its sidecar has changed. No fetch would fail then, so the caller must
    report that its new wording or orientation could not be read.
    """
    if summary := _stored_summary(file, held):
        sidecars = {summary.sidecar, _sidecar_stamp(file)} - {None}
        if summary.orientation:
            sidecars = {summary.orientation.sidecar, _sidecar_version(file)}
        frames = summary.frames if len(sidecars) < 2 else ()
        return _pages(file, [(frame, None) for frame in frames])
    pages = [
        ListedPicture(name, replace(file.source, page=s.page), None) for name, s in held.items()
    ]
    return sorted(pages, key=lambda page: page.source.page) or _pages(file, [(0, None)])
