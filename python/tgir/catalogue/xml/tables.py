"""Gathers the records of XML files into one table for each format."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from tgir.catalogue.matching.identifiers import MENTION
from tgir.catalogue.matching.names import names_a_picture
from tgir.catalogue.paths import NamedPath
from tgir.catalogue.table import CatalogueFile, Entry, Table
from tgir.catalogue.xml.dublin_core import DUBLIN_CORE
from tgir.catalogue.xml.formats import Format, Values
from tgir.catalogue.xml.parsing import Header, XmlRecord, records_in
from tgir.text.spelling import counted

MOST_PICTURES_LISTED = 20

_ROLES = ("title", "description", "date", "creator", "place", "subject", "link")
_KEY, _PARENT, _HARVEST_ID, _OWN_FILE = "_key", "_parent", "_harvest id", "_own file"
_NOT_INHERITED = frozenset(["identifier", "level", "format", "other date"])

_DIGIT = re.compile(r"\d")
_START_OF_XML = re.compile(r"\s*<(\?xml|!DOCTYPE|!--|[\w:.-]+(\s+[\w:.-]+\s*=|\s*>\s*<))")
_KIND_OF_FILE = re.compile(
    r"(^|[ _.-])(mods|dc|oai_dc|dublin_core|lido|marc|marcxml|metadata)$", re.IGNORECASE
)


def is_xml(path: NamedPath, start: bytes) -> bool:
    """Tell from a catalogue's name, or from its first bytes, whether it is XML."""
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").decode("latin-1")
    return path.suffix.lower() == ".xml" or bool(_START_OF_XML.match(text))


def xml_tables(files: Sequence[CatalogueFile], notes: list[str]) -> list[Table]:
    """Read XML files together, since one file of a harvest may replace or delete another's records.

    Args:
        files: The files, in any mixture of formats.
        notes: Collects sentences for the user, on what was read and what was left out.

    Raises:
        InputError: A file is broken, or is in an unknown format.
    """
    tables: dict[Format, Table] = {}
    harvests: dict[Format, list[tuple[Header, Entry]]] = defaultdict(list)
    deleted: dict[str, str] = {}
    withheld: list[Entry] = []
    for file in files:
        header, origin, count = None, str(file.path), 0
        for item in records_in(file):
            if isinstance(item, Header):
                header = item
                if item.is_deleted:
                    deleted[item.identifier] = max(item.datestamp, deleted.get(item.identifier, ""))
                continue
            if item.format not in tables:
                tables[item.format] = _new_table(file.path, item.format)
            entries = (table := tables[item.format]).entries
            before = len(entries)
            table.add(item.line, _cells(item, header), origin)
            count += len(entries) - before
            withheld += entries[before:] if item.is_withheld else []
            if header:
                harvests[item.format] += [(header, entry) for entry in entries[before:]]
        if count == 1:  # A file of one record is often named after its picture.
            entries[-1].cells[_OWN_FILE] = _named_after(file.path)

    for entry in withheld:  # They must reach their files, whichever file column the user names.
        names = (name for name in entry.cells if name.startswith("_"))
        entry.identifiers = tuple((name, value) for name in names for value in entry.values(name))
    for format, table in tables.items():
        outdated = set(_outdated(harvests.pop(format, []), deleted))
        table.entries = [entry for entry in table.entries if entry not in outdated]
        notes.append(f"The XML has {counted(len(table.entries), 'record')} in {format.name}.")
    if deleted:
        notes.append(f"Records that OAI-PMH reports as deleted were left out: {len(deleted):,}.")
    if withheld:
        notes.append(
            f"Records and links that are marked internal were left out: {len(withheld):,}."
        )
    if files and not tables:
        notes.append("The XML has no records.")
        return [_new_table(files[0].path, DUBLIN_CORE)]
    return list(tables.values())


def _new_table(path: NamedPath, format: Format) -> Table:
    """Make a table with all of a format's columns, so that its header is alike in every export."""
    identifiers = [*(name for name in format.columns if name[0] == "_"), _HARVEST_ID, _OWN_FILE]
    roles = {role: [role] for role in _ROLES}
    roles |= {"file": identifiers, "key": [_KEY], "parent": [_PARENT]}
    table = Table(path, roles, _NOT_INHERITED)
    for name in (*format.columns, _HARVEST_ID, _OWN_FILE, _KEY, _PARENT):
        table.column(name)
    return table


def _cells(record: XmlRecord, header: Header | None) -> Values:
    """Return a record's values that are worth keeping, with those that link it to others."""
    if mentions := record.values.get(MENTION):  # Those without a digit are prose.
        mentions[:] = filter(_DIGIT.search, mentions)
    for name in ("link", "identifier"):  # Each page of an album would store all the others' names.
        if len(values := record.values.get(name, [])) > MOST_PICTURES_LISTED:
            values[:] = itertools.filterfalse(names_a_picture, values)
    added = {_KEY: record.number, _PARENT: record.parent}
    cells = record.values | {name: [f"n{n}"] for name, n in added.items() if n is not None}
    return cells | {_HARVEST_ID: [header.identifier]} if header and record.parent is None else cells


def _named_after(path: NamedPath) -> str:
    """Return the item for which a file is named: "p1" for p1.xml, p1_MODS.xml or p1/MODS.xml."""
    return _KIND_OF_FILE.sub("", path.name.removesuffix(path.suffix)) or path.parent.name


def _outdated(
    harvest: Sequence[tuple[Header, Entry]], deleted: Mapping[str, str]
) -> Iterator[Entry]:
    """Yield the entries that a later answer of OAI-PMH has replaced or deleted."""
    newest: dict[str, Header] = {}
    for header, _ in harvest:
        if header.datestamp >= newest.get(header.identifier, header).datestamp:
            newest[header.identifier] = header
    for header, entry in harvest:
        is_deleted = header.identifier in deleted and deleted[header.identifier] >= header.datestamp
        if is_deleted or newest[header.identifier] is not header:
            yield entry
