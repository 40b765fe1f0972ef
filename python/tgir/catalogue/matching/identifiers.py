"""Chooses, from all the identifiers and links that a record holds, those that name its files.

An XML record has no file column. It may give a file's name, an inventory number, the address of a
web page, or all of these. The surer kinds are tried first. A short number is the weakest, since
"1" is a box, a page and a row as well as 1.jpg.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from tgir.catalogue.matching.files import Claim, Evidence, FileNames, MatchKind, have_namesakes
from tgir.catalogue.matching.names import names_a_picture, names_in, without_suffix
from tgir.catalogue.rows import Row

MENTION = "_mention"
"""The column for identifiers that may be another thing's, such as a shelf's or a related item's."""

Identifiers = Sequence[tuple[str, str]]
"""A record's identifiers and links, each after the name of its column."""

_SHORT = re.compile(r"[\W_]*(\d[\W_]*){1,4}[a-z]?|[a-z]{1,3}", re.IGNORECASE)
_ADDRESS = re.compile(r"(?:[a-z]+://[^/]*|oai:[^:]*:|urn:|ark:|doi:|hdl:|info:)(.*)", re.IGNORECASE)
_LABELLED = re.compile(r"(?:\([^()]*\)|[^\d:]+:)\s*(.+)")
_DIGIT = re.compile(r"\d")


class _Spelling(NamedTuple):
    """An identifier, or a part of one, that may be a file's name without its suffix."""

    text: str
    evidence: Evidence
    scheme: tuple[str, int]
    """The identifier's column and the number of this part. One scheme is one numbering."""


def file_names_in(identifiers: Identifiers) -> list[str]:
    """Return the identifiers that are the names or addresses of picture files."""
    given = (text for column, text in identifiers if column != MENTION and names_a_picture(text))
    return [name for text in given for name in ([text] if "://" in text else names_in(text))]


class IdentifierChoice:
    """The names by which each of a catalogue's records finds its files.

    Attributes:
        cells: For each record, its names as a file column would give them. There may be none.
        claims: The files that each of those names may mean.
    """

    def __init__(
        self,
        rows: Sequence[Row],
        files: FileNames,
        claim_of: Callable[[str], Claim | None],
    ) -> None:
        """Choose among the identifiers of `rows`. `claim_of` looks up one name in `files`."""
        self._rows, self._files, self._claim_of = rows, files, claim_of
        self.cells: list[list[str]] = [[] for _ in rows]
        self.claims: dict[str, Claim] = {}
        # How closely one record's names reach each file. It is kept while that record is at hand,
        # since an album may list thousands of pages.
        self._reached_by, self._reached = -1, dict[tuple[str, int | None], int]()
        self._add_file_names()
        self._add_identifiers()
        self._add_weak_identifiers()

    def _add(self, at: int, cell: str, claim: Claim) -> None:
        """Give a record a name, unless its other names already lead as closely to its files."""
        if self._reached_by != at:
            self._reached_by, self._reached = at, {}
            for own in self.cells[at]:
                self._note_reached(self.claims[own])
        kind = claim.found[0].kind
        if not self._reached or any(self._reached.get(f, kind + 1) > kind for f in claim.files):
            self.cells[at].append(cell)
            self._note_reached(self.claims.setdefault(cell, claim))

    def _note_reached(self, claim: Claim) -> None:
        kind = claim.found[0].kind
        for file in () if claim.is_ambiguous else claim.files:
            self._reached[file] = min(kind, self._reached.get(file, kind))

    def _has_files(self, at: int) -> bool:
        return any(not self.claims[cell].is_ambiguous for cell in self.cells[at])

    def _add_file_names(self) -> None:
        for at, row in enumerate(self._rows):
            for cell in file_names_in(row.identifiers):
                if claim := self._claim_of(cell):
                    self._add(at, cell, claim)
        if have_namesakes(self.claims.values()):
            self._reached_by = -1
            for cell, claim in self.claims.items():
                if claim.found[0].lead:
                    self.claims[cell] = claim._replace(is_ambiguous=True)

    def _add_identifiers(self) -> None:
        """Add the identifiers, and the parts of them, that are too long to match by chance.

        Records that share a whole identifier all describe its file. But a shared part of an
        address, or a shared name of a folder, is their collection's and tells nothing of one file.
        """
        held = [
            (cell, each.evidence, at)
            for at, row in enumerate(self._rows)
            for each in _spellings(row.identifiers)
            if each.evidence < Evidence.WEAK and (cell := self._files.spelt_like(each.text))
        ]
        held.sort()
        shared = []
        for cell, group in itertools.groupby(held, key=lambda each: each[0]):
            holders = [(evidence, at) for _, evidence, at in group]
            if not (claim := self._claim_of(cell)):
                continue
            claim = claim._replace(evidence=(best := holders[0][0]))
            owners = {at for evidence, at in holders if evidence == best}
            if len(owners) > 1 and (best == Evidence.PART or claim.found[0].kind > MatchKind.SIDE):
                shared.append((cell, claim._replace(is_ambiguous=True), owners))
            else:
                for at in owners:
                    self._add(at, cell, claim)
        for cell, claim, owners in shared:
            for at in owners:
                if not self.cells[at]:
                    self._add(at, cell, claim)

    def _add_weak_identifiers(self) -> None:
        """Add short numbers and mentions, for records and files that nothing surer has matched.

        Such a name is ambiguous if several records hold it, if it is a number whose record gives
        another name for its file, or if most records that have such a number find their files by
        other means. An ambiguous name gives no caption, but a closed record still closes the file.
        """
        sure = (c for c in self.claims.values() if c.found[0].kind < MatchKind.FOLDER)
        taken = {file for claim in sure if not claim.is_ambiguous for file in claim.files}

        def is_free(claim: Claim, row: Row) -> bool:
            # The number of a series may name a folder, but is not that of one picture.
            is_folder = claim.found[0].kind == MatchKind.FOLDER
            return is_folder or (taken.isdisjoint(claim.files) and not row.is_parent)

        options: dict[int, list[tuple[_Spelling, str]]] = defaultdict(list)
        claims: dict[str, Claim] = {}
        for at in itertools.filterfalse(self._has_files, range(len(self._rows))):
            for each in self._weak_spellings(at):
                if cell := self._files.spelt_like(each.text):
                    claim = claims.get(cell) or self._claim_of(cell)
                    if claim and is_free(claim, self._rows[at]):
                        claims[cell] = claim
                        options[at].append((each, cell))
        if not options:
            return

        distinct = {(each.scheme, cell) for found in options.values() for each, cell in found}
        support = Counter(scheme for scheme, _ in distinct)
        for at in filter(self._has_files, range(len(self._rows))):
            support.subtract(
                {e.scheme for e in self._weak_spellings(at) if _SHORT.fullmatch(e.text)}
            )
        holders: dict[str, dict[int, bool]] = defaultdict(dict)  # With whether each is in doubt.
        for at, found in options.items():
            # Of a record's numberings, the files follow the one that names the most of them.
            schemes = (each.scheme for each in self._weak_spellings(at))
            best = max(schemes, key=lambda scheme: (support[scheme], -scheme[1]))
            is_doubtful = support[best] <= 0 or bool(file_names_in(self._rows[at].identifiers))
            for each, cell in found:
                is_short = bool(_SHORT.fullmatch(each.text))
                if each.scheme == best or not is_short:
                    holders[cell][at] = is_short and is_doubtful
        for cell, held in holders.items():
            is_ambiguous = claims[cell].is_ambiguous or len(held) > 1 or any(held.values())
            claim = claims[cell]._replace(evidence=Evidence.WEAK, is_ambiguous=is_ambiguous)
            for at in held if cell not in self.claims else ():
                self._add(at, cell, claim)

    def _weak_spellings(self, at: int) -> Iterator[_Spelling]:
        return (
            each
            for each in _spellings(self._rows[at].identifiers)
            if each.evidence == Evidence.WEAK
        )


def _spellings(identifiers: Identifiers) -> Iterator[_Spelling]:
    """Yield each of a record's identifiers that is no file's name, whole and in parts."""
    for column, identifier in identifiers:
        if column == MENTION:
            identifier = without_suffix(identifier)
        if len(identifier) < 2000 and not names_a_picture(identifier):
            for number, text in enumerate([identifier, *_parts(identifier)]):
                if text:
                    is_weak = column == MENTION or _SHORT.fullmatch(text)
                    evidence = Evidence.PART if number else Evidence.IDENTIFIER
                    yield _Spelling(text, Evidence.WEAK if is_weak else evidence, (column, number))


def _parts(identifier: str) -> list[str]:
    """List the parts of an identifier after which a file may be named. Some may be empty.

    From `https://example.org/items/mills/17/view?scan=9` come "17", "mills/17", "view" and "9".
    From `(OCoLC)123` and from `ID: 123` comes "123". The shelf mark `A1200/5` does not give "5".
    """
    if not (address := _ADDRESS.fullmatch(identifier)):
        labelled = _LABELLED.fullmatch(identifier)
        last = identifier.replace(" ", "/").rpartition("/")[2]
        is_own_name = last != identifier and _DIGIT.search(last) and not _SHORT.fullmatch(last)
        return [labelled[1] if labelled else "", last if is_own_name else ""]
    path, _, query = address[1].partition("#")[0].partition("?")
    steps = [step for step in unquote(path).split("/") if step] or [""]
    at = max((at for at, step in enumerate(steps) if _DIGIT.search(step)), default=len(steps) - 1)
    asked = [unquote(pair.partition("=")[2]) for pair in query.split("&") if _DIGIT.search(pair)]
    return [
        steps[at],
        f"{steps[at - 1]}/{steps[at]}" if at else "",
        steps[at].rpartition(":")[2] if ":" in steps[at] else "",
        steps[-1] if at < len(steps) - 1 and len(steps[-1]) > 3 else "",
        *asked,
    ]
