"""Dublin Core, simple or qualified. A record is any element that holds its terms."""

import re
from collections.abc import Callable

from tgir.catalogue.matching.identifiers import MENTION
from tgir.catalogue.xml.elements import Element, attribute, name_of, text_or_href
from tgir.catalogue.xml.formats import Field, Format

_RECORDS = ("dc", "qualifieddc", "simpledc")
_NAMESPACES = ("{http://purl.org/dc/", "{https://purl.org/dc/")
_ADDRESS = re.compile(r"(https?|ark|urn|doi|hdl):\S+", re.IGNORECASE)
_PERIOD = re.compile(r"^\W*(\w+\.?\s+){0,2}\d{4}|\d\w*\s+century", re.IGNORECASE)


def _items(element: Element) -> list[str]:
    """Split a value at semicolons, with which many systems pack several terms into one element."""
    return [item.strip() for item in re.split(r"(?<!&amp);|\n", text_or_href(element))]


def _coverage(column: str) -> Callable[[Element], list[str]]:
    """Return a reader of the places, or of the periods, in `coverage`, which may hold both."""

    def kind(item: str) -> str:
        return "" if _ADDRESS.fullmatch(item) else "period" if _PERIOD.search(item) else "place"

    return lambda element: [item for item in _items(element) if kind(item) == column]


def _links(element: Element) -> list[str]:
    return re.findall(r"(?i)https?://\S*[^\s;,]", text_or_href(element))


_FIELDS = (
    Field("title", "title"),
    Field("other title", "alternative"),
    Field("description", "description abstract"),
    Field("date", "created date", _items),
    Field("date", "issued", _items, is_fallback=True),
    Field("date", "dateCopyrighted", _items, is_fallback=True),
    Field("issued", "issued", _items),
    Field("period", "temporal", _items),
    Field("period", "coverage", _coverage("period")),
    Field("creator", "creator", _items),
    Field("other name", "contributor", _items),
    Field("place", "spatial", _items),
    Field("place", "coverage", _coverage("place")),
    Field("subject", "subject", _items),
    Field("type", "type", _items),
    Field("format", "format extent medium", _items),
    Field("note", "tableOfContents bibliographicCitation provenance"),
    Field("publisher", "publisher"),
    Field("language", "language", _items),
    Field("identifier", "identifier", _items),
    Field("link", "identifier", _links),
    Field("collection", "isPartOf", text_or_href),
    Field("source", "source", text_or_href),
    Field("relation", "relation hasPart hasFormat isFormatOf hasVersion references", text_or_href),
    Field("access", "accessRights", text_or_href),
    Field("available", "available"),
    Field("audience", "audience"),
    Field("rights", "rights license rightsHolder", text_or_href),
    Field("_id", "identifier", _items),
    Field("_link", ".", lambda record: attribute(record, "about")),
    Field(MENTION, "source", _items),
    Field(MENTION, "relation hasPart hasFormat isFormatOf hasVersion", _items),
)
_TERMS = {path for field in _FIELDS for path in field.paths.split()}


def _is_record(element: Element) -> bool:
    """Tell whether an element holds terms, and is not itself the value of one, as in RDF."""
    parent = element.getparent()
    is_value = parent is not None and _is_in_namespace(parent) and name_of(parent) in _TERMS
    return not is_value and any(name_of(child) in _TERMS for child in element)


def shows_dublin_core(element: Element) -> bool:
    """Tell whether an element is so plainly a record that its file must be in Dublin Core.

    Words such as "title" are common to many formats, and some borrow a term or two. So an element
    without the usual name for a record needs most of its children to be in Dublin Core's namespace,
    or else all of them to be terms.
    """
    if not _is_record(element):
        return False
    names = {name_of(child) for child in element}
    if 2 * sum(map(_is_in_namespace, element)) > len(element):
        return not names.isdisjoint(["title", "identifier", "description"])
    return name_of(element) in _RECORDS or {"title", "identifier"} <= names <= _TERMS


def _is_in_namespace(element: Element) -> bool:
    return element.tag.startswith(_NAMESPACES)


DUBLIN_CORE = Format("Dublin Core", _RECORDS, _FIELDS, _is_record)
