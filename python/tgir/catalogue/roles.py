"""Proposes what the columns of a catalogue mean, from their names and values.

A role is a meaning that all catalogues share, such as "date", whatever each calls its column. The
names are in `tgir.text.headers`. The roles "file" and "parent" are proposed elsewhere, as they
depend on the folder's files and on the other rows.
"""

import re
from collections.abc import Callable, Mapping, Sequence

from tgir.catalogue.choices import column_names
from tgir.errors import InputError
from tgir.pictures.suffixes import SUFFIXES
from tgir.text import headers
from tgir.text.dates import read_date, years
from tgir.text.headers import LOOSE, POSSIBLE, USUAL

ROLES = ("file", "title", "description", "date", "creator", "place", "subject", "link", "parent")
CHOICES = (*ROLES, "key")
"""What a user may name columns for. A key is a column by which rows refer to one another."""
PART_OF = "part of"
"""The field that is given the titles of a record's parents, the nearest first."""

Roles = Mapping[str, Sequence[str]]
"""The names of the columns that have each role."""
Samples = Mapping[str, Sequence[str]]
"""Some of the values of each column, by its name. An empty column has none."""

_URL = re.compile(r"https?://\S+", re.IGNORECASE)
# In a column of unknown meaning, later dates are as likely to be those of scans or of records.
_AGE_OF_FILM = years(1820, 1999)


def propose_roles(columns: Samples) -> dict[str, list[str]]:
    """Propose the columns for every role but "file" and "parent". No column gets two.

    Example:
        >>> propose_roles({"Titel": ["Am Main"], "Datierung": ["um 1870"]})["date"]
        ['Datierung']
    """
    free = dict(columns)

    def take(names: list[str]) -> list[str]:
        for name in names:
            del free[name]
        return names

    # A doubtful name such as "Name" may be a person's, so any description makes a safer caption.
    is_described = any(values for name, values in free.items() if _is_usual(name, "description"))
    title_ranks = (USUAL, LOOSE) if is_described else (USUAL, LOOSE, POSSIBLE)
    return {
        "title": take(_best_named(free, "title", title_ranks)),
        "description": take(_best_named(free, "description", (USUAL, LOOSE, POSSIBLE))),
        "date": take(_date_columns(free)),
        "creator": take(_best_named(free, "creator", (USUAL, POSSIBLE, LOOSE))),
        "place": take(_best_named(free, "place", (USUAL, POSSIBLE, LOOSE))),
        "subject": take(_best_named(free, "subject", (USUAL, LOOSE, POSSIBLE))),
        "link": take(_link_columns(free)),
    }


def _is_usual(name: str, role: str) -> bool:
    return headers.fit(name, role) == USUAL


def _best_named(columns: Samples, role: str, ranks: Sequence[int]) -> list[str]:
    """Return all the columns with a usual name, and if those are empty, the best of the others.

    An empty column with a usual name has the role too, since a later export may fill it.
    """
    found: list[str] = []
    for rank in ranks:
        named = [name for name in columns if headers.fit(name, role) == rank]
        fullest = sorted(named, key=lambda name: -len(columns[name]))[:1]
        found += named if rank == USUAL else [name for name in fullest if columns[name]]
        if any(columns[name] for name in found):
            break
    return found


def _date_columns(columns: Samples) -> list[str]:
    """Return the columns that date the picture: by name, else a start and an end, else by value."""
    spans = [name for span in headers.date_spans(columns) for name in span]
    # "Data" is a date in Italian, and "Period" may be "Victorian", so such names need dates too.
    dated = {
        name: values
        for name, values in columns.items()
        if name not in spans and (_is_usual(name, "date") or any(map(_has_year, values)))
    }
    dated = {name: values for name, values in dated.items() if not _is_timestamp(name, columns)}
    found = _best_named(dated, "date", (USUAL, POSSIBLE, LOOSE))
    most = max((sum(map(_has_year, columns[name])) for name in found), default=0)
    # A coarser column would blur an exact date, so it counts only if it dates many more records.
    coarser = spans or [name for name in dated if headers.fit(name, "date") == POSSIBLE]
    if any(sum(map(_has_year, columns[name])) > 1.1 * most for name in coarser):
        return list(dict.fromkeys([*found, *coarser]))
    if found:
        return found
    # Mere numbers that never recur may as well be serial numbers.
    return [
        name
        for name, values in _unknown(columns, _is_likely_date).items()
        if not all(map(str.isdecimal, values)) or len(set(values)) < len(values)
    ][:1]


def _link_columns(columns: Samples) -> list[str]:
    """Return the columns that hold the address of each record's page."""
    pages = {name: values for name, values in columns.items() if _mostly(_is_page, values)}
    unnamed = [
        name
        for name, values in pages.items()
        if headers.fit(name, "identifier") == USUAL or not headers.is_about_something_else(name)
        if len(set(values)) == len(values) >= max(map(len, columns.values())) / 2
    ]
    return _best_named(pages, "link", (USUAL, POSSIBLE, LOOSE)) or unnamed[:1]


def _unknown(columns: Samples, test: Callable[[str], bool]) -> Samples:
    """Return the columns whose names say nothing, and whose values mostly pass the test."""
    nameless = (name for name in columns if not headers.is_about_something_else(name))
    return {name: columns[name] for name in nameless if _mostly(test, columns[name][:200])}


def _mostly(test: Callable[[str], bool], values: Sequence[str]) -> bool:
    return bool(values) and sum(map(test, values)) >= 0.8 * len(values)


def _has_year(text: str) -> bool:
    return bool(re.search(r"(?<!\d)(1\d|20)\d\d(?!\d)", text) or read_date(text))


def _is_timestamp(name: str, columns: Samples) -> bool:
    """Tell whether a column says when a system made each record, and not when the picture was."""
    return headers.has_twin_for_changes(name, columns) and are_recent(columns[name])


def are_recent(dates: Sequence[str]) -> bool:
    """Tell whether all these dates are in this century, as those of scans and records are."""
    return all(re.search(r"(?<!\d)20\d\d(?!\d)", date) for date in dates)


def _is_likely_date(text: str) -> bool:
    days = read_date(text)
    return days is not None and _AGE_OF_FILM[0] <= days[1] <= _AGE_OF_FILM[1]


def _is_page(text: str) -> bool:
    return bool(_URL.fullmatch(text)) and not text.lower().endswith(SUFFIXES)


def named_roles(columns: Mapping[str, str | Sequence[str]]) -> dict[str, list[str]]:
    """Return the columns that a user has named for each role, as lists without empty names.

    Raises:
        InputError: A role is unknown, or its columns are not given by their names.
    """
    named: dict[str, list[str]] = {}
    for given, names in columns.items():
        if (role := str(given).strip().lower()) not in CHOICES:
            raise InputError(f"{given!r:.80} is not a role. Choose from: {', '.join(CHOICES)}.")
        if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
            raise InputError(f"Give the {role} column by its name, not as {names!r:.80}.")
        named[role] = list(dict.fromkeys([*named.get(role, ()), *column_names(names)]))
    return named
