"""Streams the records out of an XML file, holding little more than one of them at a time.

Records may lie inside any other elements, such as those of an OAI-PMH or SRU answer. So a file is
read twice: as far as its first record to learn the format, and then whole for that format's tags.
"""

import html.entities
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple, cast

from lxml import etree

from tgir.catalogue.paths import NamedPath
from tgir.catalogue.table import CatalogueFile
from tgir.catalogue.xml.dublin_core import DUBLIN_CORE, shows_dublin_core
from tgir.catalogue.xml.ead import EAD
from tgir.catalogue.xml.elements import Element, empty, name_of, text, texts
from tgir.catalogue.xml.formats import Format, Values
from tgir.catalogue.xml.lido import LIDO
from tgir.catalogue.xml.marc import MARC
from tgir.catalogue.xml.mods import MODS
from tgir.catalogue.xml.withholding import public_values
from tgir.errors import InputError

MOST_ELEMENTS_BEFORE_A_RECORD = 100_000

# An element with one of these names settles the format as soon as it starts.
_SIGNS = {"ead": EAD, "did": EAD, "mods": MODS, "modsCollection": MODS, "lido": LIDO}
_SIGNS |= {"lidoWrap": LIDO, "controlfield": MARC, "datafield": MARC}
# These formats borrow Dublin Core's terms to describe something other than a catalogue's items.
_NOT_CATALOGUES = ("svg", "xmpmeta", "rss", "feed", "html", "package", "coreProperties")


class Header(NamedTuple):
    """What OAI-PMH says of a record besides its metadata."""

    identifier: str
    datestamp: str
    is_deleted: bool


class XmlRecord(NamedTuple):
    """One record of an XML file."""

    format: Format
    line: int
    values: Values
    number: int | None = None
    """The record's number in the file, if other records lie inside it."""
    parent: int | None = None
    """The number of the record that it lies inside."""
    is_withheld: bool = False


def records_in(source: CatalogueFile) -> Iterator[Header | XmlRecord]:
    """Yield each record as it ends, after any OAI-PMH header that it has.

    Raises:
        InputError: The file is not well-formed XML, or is in none of the known formats.
    """
    try:
        with source.open() as file:
            format, tags = _format_of(source.path, file)
        with source.open() as file:
            yield from _records(file, format, tags)
    except etree.XMLSyntaxError as error:
        remedy = "Export it again, or correct it there."
        if "ntity" in error.msg and "not defined" in error.msg:
            remedy = "tgir loads no entity from another file. Write its text in its place."
        raise InputError(f"Cannot read {source.path} as XML: {error.msg}. {remedy}") from error


class _CharacterNames(etree.Resolver):
    """Answers every request for a DTD with HTML's names for characters, so that none is loaded.

    Older finding aids write `&eacute;` and rely on their DTD to define it.
    """

    DTD = "".join(
        f'<!ENTITY {name} "&#{code};">'
        for name, code in html.entities.name2codepoint.items()
        if code > 127
    )

    def resolve(self, url: str, public_id: str, context: object) -> Any:  # type: ignore[override]
        return self.resolve_string(self.DTD, context, base_url=None)


def _events(file: IO[bytes], tags: Sequence[str] | None = None) -> Iterator[tuple[str, Element]]:
    """Yield the start and the end of each element that has one of these tags, or of all."""
    parser: Any = etree.XMLPullParser(
        events=("start", "end"),
        tag=tags and [f"{{*}}{tag}" for tag in tags],
        resolve_entities="internal",  # type: ignore[arg-type]
        no_network=True,
        load_dtd=True,
        remove_comments=True,
        remove_pis=True,
    )
    parser.resolvers.add(_CharacterNames())
    block = file.read(1 << 14).lstrip(b" \t\r\n")  # Scripts often print a blank line first.
    while block:
        parser.feed(block)
        yield from parser.read_events()
        block = file.read(1 << 16)
    parser.close()
    yield from parser.read_events()


def _format_of(path: NamedPath, file: IO[bytes]) -> tuple[Format, Sequence[str]]:
    """Return a file's format, and the tags of its records."""
    root, is_harvest, has_metadata, seen = "", False, False, 0
    for event, element in _events(file):
        name = name_of(element)
        root = root or name
        seen += 1
        if root in _NOT_CATALOGUES or seen > 2 * MOST_ELEMENTS_BEFORE_A_RECORD:
            break
        if event == "start":
            if name in _SIGNS:
                return _SIGNS[name], _SIGNS[name].records
            has_metadata |= name == "metadata"
        elif shows_dublin_core(element) and not _is_aside(element):
            return DUBLIN_CORE, [name, *DUBLIN_CORE.records]
        elif (header := _header(element)) and header.is_deleted:
            is_harvest, seen = True, 0
            _discard_all_before(element)
        elif name == "error" and root == "OAI-PMH" and element.get("code") != "noRecordsMatch":
            raise InputError(
                f"{path} is an OAI-PMH answer in XML that only reports an error: "
                f"{text(element) or element.get('code')!s:.200}. Harvest it again."
            )
    if (is_harvest or root == "OAI-PMH") and not has_metadata:
        return DUBLIN_CORE, DUBLIN_CORE.records  # It has no records, so any format will do.
    raise InputError(
        f"{path} is XML, but of a kind that tgir does not read: it starts with <{root:.80}>, and "
        "holds no records in EAD, MODS, Dublin Core, LIDO or MARCXML. Export one of those, or CSV."
    )


def _records(file: IO[bytes], format: Format, tags: Sequence[str]) -> Iterator[Header | XmlRecord]:
    is_nested = format is EAD
    started, open_records = 0, list[int]()
    for event, element in _events(file, [*tags, "header"]):
        if name_of(element) == "header":
            if event == "end" and (header := _header(element)):
                yield header
                _discard_all_before(element)
        elif event == "start":
            if is_nested:
                open_records.append(started := started + 1)
        elif is_nested or (format.is_record(element) and not _is_aside(element)):
            number = open_records.pop() if is_nested else None
            number = None if number == started else number  # No record has started inside it.
            parent = open_records[-1] if open_records else None
            line = cast(int, element.sourceline)
            public, withheld = public_values(format, element)
            if public is not None:
                yield XmlRecord(format, line, public, number, parent)
            if withheld is not None:
                yield XmlRecord(format, line, withheld, is_withheld=True)
            empty(element)
            if not open_records:
                _discard_all_before(element)
            elif name_of(earlier := element.getprevious()) in tags:
                _discard(earlier)


def _header(element: Element) -> Header | None:
    """Read an OAI-PMH header, or return None if the element is something else."""
    if name_of(element) != "header" or not (identifier := texts(element, "identifier")):
        return None
    datestamp = "".join(texts(element, "datestamp"))
    return Header(identifier[0], datestamp, element.get("status") == "deleted")


def _is_aside(element: Element) -> bool:
    """Tell whether an element is a statement about a record, or an extension of one."""
    return name_of(element.getparent()) in ("about", "extension")


def _discard_all_before(element: Element) -> None:
    """Free all that has been parsed before an element, except its ancestors."""
    for each in (element, *element.iterancestors())[:-1]:
        while (earlier := each.getprevious()) is not None:
            _discard(earlier)


def _discard(element: Element | None) -> None:
    if element is not None and (parent := element.getparent()) is not None:
        element.clear()
        parent.remove(element)
