"""Matches a catalogue's rows to a folder's files, in linear time and never by guessing.

Rows and file names go in, and each picture's rows come out: this is a join on inexact names. Each
distinct file cell is looked up once in a hash table, and makes an offer to every picture that it
could name. A picture takes its caption and metadata from the closest offers. The others are kept if
they may mean it too, so that a closed row cannot be lost to an open one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from tgir.catalogue.choices import RowFit, digest_of
from tgir.catalogue.matching.files import (
    Claim,
    Evidence,
    FileNames,
    Found,
    MatchKind,
    claim_of,
    have_namesakes,
)
from tgir.catalogue.matching.identifiers import IdentifierChoice, file_names_in
from tgir.catalogue.matching.names import Name, names_in, readings_of, split_page
from tgir.catalogue.matching.places import RootFolder
from tgir.catalogue.paths import NamedPath, Subfolders
from tgir.catalogue.rows import Row

__all__ = ["FileNames", "Matches", "PictureRows", "match_rows"]


class PictureRows(NamedTuple):
    """What a catalogue holds for one picture."""

    rows: Sequence[Row]
    """The rows, if any, that fit the picture best, and give it its caption and metadata."""
    fit: RowFit | None
    """How closely those rows name the picture, for an index to remember. None if there are none."""
    cells: Sequence[str]
    """The file cells of all the rows that may mean the picture, whether they fit best or not."""


@dataclass
class Matches:
    """The result of matching: each picture's rows, and the rows that found no file."""

    by_picture: dict[str, PictureRows] = field(default_factory=dict)
    """What the catalogue holds for each picture that some row could mean, by the picture's name."""
    by_cell: dict[str, Sequence[Row]] = field(default_factory=dict)
    """All the rows, by the text of their file cell."""
    without_file: list[Row] = field(default_factory=list)
    """The rows that name no file, or only files that another row fits better."""
    ambiguous: list[Row] = field(default_factory=list)
    """The rows that could mean any of several items, and so give a caption to none."""
    names_some_file: bool = False
    """Whether any row names a file at all. If none does, the catalogue may be the wrong one."""

    def has_row(self, name: str) -> bool:
        """Tell whether the named picture gets its caption and metadata from some row."""
        return name in self.by_picture and bool(self.by_picture[name].rows)


class _Distance(NamedTuple):
    """The ways in which a cell is inexact as a name for one picture, the gravest first.

    Indexes store these, so a change to them needs a migration.
    """

    is_later_page_of_named_file: bool
    kind: int
    evidence: int
    has_unknown_folders: bool
    lacks_folders: bool
    is_other_copy: bool
    is_other_format: bool
    lacks_page: bool


class _CellOffer(NamedTuple):
    """One cell's claim to one picture."""

    cell: str
    distance: _Distance
    is_ambiguous: bool
    is_by_spelling: bool
    is_part: bool
    """Whether the picture is a side or a scan of the item that is named, or lies in its folder."""
    is_anothers: bool
    """Whether the cell names another file exactly, with its suffix."""


def match_rows(
    rows: Sequence[Row],
    files: FileNames,
    roots: Sequence[NamedPath],
    listed_as: str | None,
    subfolders: Subfolders,
) -> Matches:
    """Match a catalogue's rows to the pictures in a folder.

    Args:
        rows: All the rows, also those for other folders.
        files: The pictures' names.
        roots: The folder's paths, as given and with links resolved.
        listed_as: The catalogue's name for the folder, if the user has given it.
        subfolders: Lists a folder, to tell whether a row's path leads into a neighbour of ours.
    """
    rows = [each for row in rows for each in _one_per_file(row, files)]
    paths = (
        path
        for row in rows
        for path in (file_names_in(row.identifiers) if row.identifiers else [row.image])
    )
    folders = (readings_of(path)[0].folders for path in paths if "/" in path or "\\" in path)
    root = RootFolder(roots, listed_as, folders, subfolders)
    rows, claims = _claims(rows, files, lambda cell: claim_of(readings_of(cell), files, root))
    rows_of: dict[str, list[int]] = defaultdict(list)
    for at, row in enumerate(rows):
        if not row.identifiers:
            rows_of[row.image].append(at)
    is_contested = have_namesakes(claims.values())
    is_plain = any(
        c.evidence == Evidence.FILE_NAME and not c.wanted.folders for c in claims.values()
    )

    matches = Matches()
    offers: dict[str, list[_CellOffer]] = defaultdict(list)
    used, ambiguous = set[str](), set[str]()
    for cell in list(claims):  # Each step frees what it uses up, to keep the peak of memory low.
        claim = claims.pop(cell)
        best = claim.found[0]
        if best.lead and is_plain and not (claim.wanted.is_absolute or root.is_named(best.lead)):
            continue  # Beside rows with no folder, a relative folder is a subfolder of ours.
        matches.names_some_file = True
        if is_ambiguous := claim.is_ambiguous or (bool(best.lead) and is_contested):
            ambiguous.add(cell)
        if is_ambiguous or best.kind > MatchKind.LOST_ZEROS:
            used.add(cell)  # An item whose scans all have their own rows is not missing.
        for name, offer in _offers(cell, claim._replace(is_ambiguous=is_ambiguous), files):
            offers[name].append(offer)

    for name in list(offers):
        own = _closest(offered := offers.pop(name))
        used.update(offer.cell for offer in own)
        # A picture that only shares another file's row has no more claim to it than to the others.
        has_its_own = not any(offer.is_anothers or offer.is_part for offer in own)
        matches.by_picture[name] = PictureRows(
            rows=tuple(rows[at] for at in sorted(at for o in own for at in rows_of[o.cell])),
            fit=_fit(own, offered) if own else None,
            cells=tuple(o.cell for o in offered if not (o.is_anothers and has_its_own)),
        )
    matches.by_cell = {c: tuple(rows[at] for at in rows_of.pop(c)) for c in list(rows_of)}
    matches.without_file = [row for row in rows if row.identifiers or row.image not in used]
    matches.ambiguous = [row for row in rows if row.image in ambiguous and not row.identifiers]
    return matches


def _one_per_file(row: Row, files: FileNames) -> list[Row]:
    """Split a row whose cell lists several files, unless the whole cell is one file's name."""
    if row.identifiers or (names := names_in(row.image)) == [row.image]:
        return [row]
    whole = Name.parse(split_page(row.image)[0])
    is_one_name = files.has_stem(whole.stem) and all(names_in(f) == [f] for f in whole.folders)
    return [row] if is_one_name else [replace(row, image=name) for name in dict.fromkeys(names)]


def _claims(
    rows: Sequence[Row], files: FileNames, claim_for: Callable[[str], Claim | None]
) -> tuple[list[Row], dict[str, Claim]]:
    """Look up the files that each cell may mean.

    A row that has identifiers is replaced by a plain row for each one that is chosen. It keeps its
    identifiers only if none of them names a file.
    """
    choice = IdentifierChoice([row for row in rows if row.identifiers], files, claim_for)
    cells = dict.fromkeys(row.image for row in rows if not row.identifiers)
    choice.claims |= {cell: claim for cell in cells if (claim := claim_for(cell))}
    chosen, named = iter(choice.cells), []
    for row in rows:
        own = next(chosen) if row.identifiers else []
        named += [replace(row, image=cell, identifiers=()) for cell in own] or [row]
    return named, choice.claims


def _offers(cell: str, claim: Claim, files: FileNames) -> Iterator[tuple[str, _CellOffer]]:
    """Yield the name of each picture that the cell could mean, with how well it fits."""
    wanted = claim.wanted

    def is_other_copy(file: Name) -> bool:
        return bool(set(wanted.copy) - {"", *file.copy})

    def is_exact(found: Found, file: Name) -> bool:
        is_whole_name = found.kind == MatchKind.NAME and wanted.suffix == file.suffix
        return is_whole_name and bool(wanted.suffix) and not is_other_copy(file)

    reached = {file.spelling: (found, file) for found in claim.found[::-1] for file in found.files}
    has_exact = not claim.is_ambiguous and any(is_exact(*each) for each in reached.values())
    for found, file in reached.values():
        is_part = found.kind > MatchKind.LOST_ZEROS or (
            found.kind == MatchKind.LOST_ZEROS and not file.stem.isdecimal()
        )
        is_anothers = has_exact and not is_exact(found, file)
        for page, name in files.pages_meant(wanted, file).items():
            distance = _Distance(
                is_later_page_of_named_file=page > 1 and not wanted.page,
                kind=found.kind,
                evidence=claim.evidence,
                has_unknown_folders=bool(found.lead),
                lacks_folders=found.is_short,
                is_other_copy=is_other_copy(file),
                is_other_format=wanted.suffix not in ("", file.suffix),
                lacks_page=not wanted.page,
            )
            doubts = claim.is_ambiguous, claim.is_by_spelling
            yield name, _CellOffer(cell, _shared(distance), *doubts, is_part, is_anothers)


@cache
def _shared(distance: _Distance) -> _Distance:
    return distance


@cache
def _stored_distance(distance: _Distance, is_by_spelling: bool) -> tuple[int, ...]:
    return *map(int, distance), int(not is_by_spelling)


def _closest(offered: Sequence[_CellOffer]) -> list[_CellOffer]:
    """Return the offers that tie for the least distance, leaving out ambiguous ones."""
    usable = [offer for offer in offered if not offer.is_ambiguous]
    least = min((offer.distance for offer in usable), default=None)
    return [offer for offer in usable if offer.distance == least]


def _fit(own: Sequence[_CellOffer], offered: Sequence[_CellOffer]) -> RowFit:
    """Sum up a picture's closest offers for the index to remember."""
    best, cells = own[0], {offer.cell for offer in own}
    return RowFit(
        names=tuple(sorted(map(digest_of, cells))),
        distance=_stored_distance(best.distance, best.is_by_spelling),
        other_names=tuple(sorted(digest_of(o.cell) for o in offered if o.cell not in cells)),
        is_borrowed=best.is_anothers or best.is_part or best.distance.is_later_page_of_named_file,
    )
