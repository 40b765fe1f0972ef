"""Encoded Archival Description, in its versions EAD 2002 and EAD3: a record for each component."""

import re
from collections.abc import Callable

from tgir.catalogue.matching.identifiers import MENTION
from tgir.catalogue.xml.elements import (
    Element,
    attribute,
    children,
    href,
    is_url,
    name_of,
    period,
    text,
    texts,
)
from tgir.catalogue.xml.formats import Field, Format, unless
from tgir.catalogue.xml.relators import column_for

_COMPONENTS = ("archdesc", "c", *(f"c{depth:02}" for depth in range(1, 13)))
_NAMES = ("persname", "corpname", "famname", "name")
_INDEXED_NAMES = " ".join(_NAMES)
_OBJECTS = "dao daoloc did/dao did/daoloc scopecontent/dao scopecontent/daoloc odd/dao odd/daoloc"
_DATES = "did/unitdate did/unittitle/unitdate"


def _terms(element: Element) -> list[str]:
    """Read an index term or a name, which EAD3 divides into parts."""
    if not (parts := children(element, "part")):
        return [text(element)]
    said = [found for part in parts if (found := text(part).strip("- "))]
    languages = [attribute(part, "lang") for part in parts]
    if name_of(element) not in _NAMES:
        # Parts in several languages translate one term, and other parts subdivide it.
        return said if len(set(languages)) > 1 else [" -- ".join(said)]
    if len(set(languages)) > 1:
        return said[:1]
    return [re.sub(r"([,.]),|,(?= \()", r"\1", ", ".join(said))]


def _title(element: Element) -> str:
    return text(element).rstrip(",")  # The comma leads on to the date in a printed list.


def _relator(name: Element) -> str:
    return attribute(name, "role", "relator")


def _originators(column: str) -> Callable[[Element], list[str]]:
    """Return a reader of those names in an `origination` that belong in a column."""

    def read(origination: Element) -> list[str]:
        label = attribute(origination, "label")
        return [
            term
            for name in children(origination, *_NAMES) or [origination]
            if column_for([_relator(name) or label], "creator", "creator") == column
            for term in _terms(name)
        ]

    return read


def _is_indexed_as(column: str) -> Callable[[Element], bool]:
    return lambda name: column_for([_relator(name)], "subject", "other name") == column


def _date(element: Element) -> str:
    """Read a date as it is written, adding its normal form if only that has the year."""
    written, normal = text(element).strip(", "), attribute(element, "normal", "standarddate")
    if not normal or re.search(r"\d{4}", written):
        return written
    return f"{written} [{normal}]" if written else normal


def _structured_dates(element: Element) -> list[str]:
    def standard(parent: Element, name: str) -> str:
        return "".join(attribute(e, "standarddate") or text(e) for e in children(parent, name))

    return [
        *map(_date, children(element, "datesingle")),
        *(
            period(standard(each, "fromdate"), standard(each, "todate"))
            for each in children(element, "daterange")
        ),
        *(date for each in children(element, "dateset") for date in _structured_dates(each)),
    ]


def _is_other_date(element: Element) -> bool:
    """Tell whether a date is that of most of the material, or of something other than making it."""
    kinds = (attribute(element, "type", "unitdatetype"), attribute(element, "datechar"))
    return bool(re.search("bulk|digiti|accession|acquisition|modif", " ".join(kinds).lower()))


def _container(element: Element) -> str:
    return text(element) and f"{attribute(element, 'type', 'localtype')} {text(element)}".strip()


def _extents(element: Element) -> list[str]:
    is_divided = not (element.text or "").strip() and children(element, "extent", "physfacet")
    return [text(each) for each in (element if is_divided else [element])]


def _collection(record: Element) -> list[str]:
    return texts(record, "did/unittitle") if name_of(record) == "archdesc" else []


EAD = Format(
    "EAD",
    records=_COMPONENTS,
    is_wrapper=lambda name: name in ("controlaccess", "descgrp", "daogrp", "daoset", "physdescset"),
    fields=(
        Field("title", "did/unittitle", _title),
        Field("description", "scopecontent did/abstract"),
        Field("date", _DATES, _date, unless(_is_other_date)),
        Field(
            "date",
            "did/unitdatestructured",
            _structured_dates,
            unless(_is_other_date),
            is_fallback=True,
        ),
        Field("other date", _DATES, _date, _is_other_date),
        Field("creator", "did/origination", _originators("creator")),
        Field("creator", _INDEXED_NAMES, _terms, _is_indexed_as("creator")),
        Field("other name", "did/origination", _originators("other name")),
        Field("other name", _INDEXED_NAMES, _terms, _is_indexed_as("other name")),
        Field("place", "geogname", _terms),
        Field("place", "did/unittitle/geogname", _terms, is_fallback=True),
        Field("subject", "subject occupation function title", _terms),
        Field("subject", _INDEXED_NAMES, _terms, _is_indexed_as("subject")),
        Field("subject", "did/origination", _originators("subject")),
        Field("type", "genreform did/physdesc/genreform", _terms),
        Field("format", "did/physdesc", _extents),
        Field("format", "did/physdescstructured"),
        Field("note", "odd note did/note did/didnote"),
        Field("identifier", "did/unitid", text, lambda e: e.get("type") != "aspace_uri"),
        Field("link", _OBJECTS, href, lambda element: is_url(href(element))),
        Field("level", ".", lambda record: record.get("otherlevel") or record.get("level", "")),
        Field("collection", ".", _collection),
        Field("container", "did/container", _container),
        Field("repository", "did/repository"),
        Field("access", "accessrestrict"),
        Field("rights", "userestrict"),
        Field("audience", ".", lambda record: "external"),
        Field(
            "_link", _OBJECTS, lambda each: [href(each), attribute(each, "entityref", "identifier")]
        ),
        Field("_id", "did/unitid", lambda each: [text(each), attribute(each, "identifier")]),
        Field("_record id", ".", lambda record: record.get("id", "").removeprefix("aspace_")),
        Field(MENTION, "altformavail/p"),
        Field(MENTION, "altformavail/p/extref altformavail/p/ref", href),
    ),
)
