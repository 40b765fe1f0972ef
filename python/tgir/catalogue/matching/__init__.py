"""Deciding which files a catalogue row speaks of, in linear time and never by guessing.

Each distinct file cell is looked up once, and makes an offer to every picture that it could name.
A picture takes its wording from the closest offers. The others are kept if they may mean it too,
so that a closed row cannot be lost to an open one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tgir.catalogue.choices import RowFit, digest_of
from tgir.catalogue.columns import Row
from tgir.catalogue.matching.files import Claim, FileNames, Found, Kind, claim_of
from tgir.catalogue.matching.names import Folders, Name, names_in, readings_of, split_page
from tgir.catalogue.matching.places import Places
from tgir.sources.remote.address import Place

__all__ = ["FileNames", "Match", "Matches", "match_rows"]


class Match(NamedTuple):
    """What a catalogue holds for one picture."""

    rows: list[Row]
    """The rows that fit it best, and give it its wording. It may have none."""
    fit: RowFit | None
    cells: list[str]
    """The file cells of all the rows that may mean it, whether they fit best or not."""


@dataclass
class Matches:
    """Each picture's rows, and the rows that found none."""

    by_picture: dict[str, Match] = field(default_factory=dict)
    by_cell: dict[str, list[Row]] = field(default_factory=dict)
    without_file: list[Row] = field(default_factory=list)
    ambiguous: list[Row] = field(default_factory=list)
    names_some_file: bool = False

    def has_row(self, name: str) -> bool:
        """Tell whether the picture gets its wording from some row."""
        return name in self.by_picture and bool(self.by_picture[name].rows)


class _Distance(NamedTuple):
    """The ways in which a cell is inexact as a name for one picture, the gravest first.

    Indexes store these, so a change to them needs a migration.
    """

    is_later_page_of_named_file: bool
    kind: int
    has_unknown_folders: bool
    lacks_folders: bool
    is_other_copy: bool
    is_other_format: bool
    lacks_page: bool


class _Offer(NamedTuple):
    """One cell's claim to one picture."""

    cell: str
    distance: _Distance
    claim: Claim
    is_part: bool
    """The picture is a side or a scan of the item that is named, or lies in its folder."""
    is_anothers: bool
    """The cell names another file exactly, with its suffix."""


def match_rows(
    rows: Sequence[Row], files: FileNames, roots: Sequence[Place], listed_as: str | None = None
) -> Matches:
    """Match a catalogue's rows to the pictures in a folder.

    Args:
        rows: All the rows, also those for other folders.
        files: The pictures' names.
        roots: The folder's paths, as given and with links resolved.
        listed_as: The catalogue's name for the folder, if the user has given it.
    """
    rows = [each for row in rows for each in _one_per_file(row, files)]
    places_of: dict[str, list[int]] = defaultdict(list)
    for at, row in enumerate(rows):
        places_of[row.image].append(at)
    readings = {cell: readings_of(cell) for cell in places_of}
    places = Places(roots, listed_as, (each[0].folders for each in readings.values()))
    claims = {
        cell: claim for cell, each in readings.items() if (claim := claim_of(each, files, places))
    }
    is_contested = _have_namesakes(claims.values())
    is_plain = any(not claim.wanted.folders for claim in claims.values())

    matches = Matches(by_cell={cell: [rows[at] for at in each] for cell, each in places_of.items()})
    offers: dict[str, list[_Offer]] = defaultdict(list)
    used, ambiguous = set[str](), set[str]()
    for cell, claim in claims.items():
        best = claim.found[0]
        if best.lead and is_plain and not (claim.wanted.is_absolute or places.is_named(best.lead)):
            continue  # Beside rows with no folder, a relative folder is a subfolder of ours.
        matches.names_some_file = True
        if is_ambiguous := claim.is_ambiguous or (bool(best.lead) and is_contested):
            ambiguous.add(cell)
        if is_ambiguous or best.kind > Kind.LOST_ZEROS:
            used.add(cell)  # An item whose scans all have their own rows is not missing.
        for name, offer in _offers(cell, claim._replace(is_ambiguous=is_ambiguous), files):
            offers[name].append(offer)

    for name, offered in offers.items():
        own = _closest(offered)
        used.update(offer.cell for offer in own)
        # A picture that only shares another file's row has no more claim to it than to the others.
        has_its_own = not any(offer.is_anothers or offer.is_part for offer in own)
        matches.by_picture[name] = Match(
            rows=[rows[at] for at in sorted(at for offer in own for at in places_of[offer.cell])],
            fit=_fit(own, offered) if own else None,
            cells=[offer.cell for offer in offered if not (offer.is_anothers and has_its_own)],
        )
    matches.without_file = [row for row in rows if row.image not in used]
    matches.ambiguous = [row for row in rows if row.image in ambiguous]
    return matches


def _one_per_file(row: Row, files: FileNames) -> list[Row]:
    if len(names := names_in(row.image)) == 1 and names[0] == row.image:
        return [row]
    whole = Name.parse(split_page(row.image)[0])
    is_one_name = files.has_stem(whole.stem) and all(names_in(f) == [f] for f in whole.folders)
    return [row] if is_one_name else [replace(row, image=name) for name in dict.fromkeys(names)]


def _have_namesakes(claims: Iterable[Claim]) -> bool:
    """Tell whether rows of two unknown folders name one file, which shows that folders matter."""
    leads: dict[str, Folders] = {}
    firsts = (claim.found[0] for claim in claims if claim.found[0].lead and not claim.is_ambiguous)
    return any(leads.setdefault(f.files[0].spelling, f.lead) != f.lead for f in firsts)


def _offers(cell: str, claim: Claim, files: FileNames) -> Iterator[tuple[str, _Offer]]:
    """Yield the name of each picture that the cell could mean, with how well it fits."""
    wanted = claim.wanted

    def is_other_copy(file: Name) -> bool:
        return bool(set(wanted.copy) - {"", *file.copy})

    def is_exact(found: Found, file: Name) -> bool:
        is_whole_name = found.kind == Kind.NAME and wanted.suffix == file.suffix
        return is_whole_name and bool(wanted.suffix) and not is_other_copy(file)

    reached = {file.spelling: (found, file) for found in claim.found[::-1] for file in found.files}
    has_exact = not claim.is_ambiguous and any(is_exact(*each) for each in reached.values())
    for found, file in reached.values():
        is_part = found.kind > Kind.LOST_ZEROS or (
            found.kind == Kind.LOST_ZEROS and not file.stem.isdecimal()
        )
        is_anothers = has_exact and not is_exact(found, file)
        for page, name in files.pages_meant(wanted, file).items():
            distance = _Distance(
                is_later_page_of_named_file=page > 1 and not wanted.page,
                kind=found.kind,
                has_unknown_folders=bool(found.lead),
                lacks_folders=found.is_short,
                is_other_copy=is_other_copy(file),
                is_other_format=wanted.suffix not in ("", file.suffix),
                lacks_page=not wanted.page,
            )
            yield name, _Offer(cell, distance, claim, is_part, is_anothers)


def _closest(offered: Sequence[_Offer]) -> list[_Offer]:
    usable = [offer for offer in offered if not offer.claim.is_ambiguous]
    least = min((offer.distance for offer in usable), default=None)
    return [offer for offer in usable if offer.distance == least]


def _fit(own: Sequence[_Offer], offered: Sequence[_Offer]) -> RowFit:
    """Sum up a picture's closest offers for the index to remember."""
    best, cells = own[0], {offer.cell for offer in own}
    return RowFit(
        names=tuple(sorted(map(digest_of, cells))),
        distance=(*map(int, best.distance), int(not best.claim.is_by_spelling)),
        other_names=tuple(sorted(digest_of(o.cell) for o in offered if o.cell not in cells)),
        is_borrowed=best.is_anothers or best.is_part or best.distance.is_later_page_of_named_file,
    )
