"""The Metadata Object Description Schema (MODS), version 3."""

from collections.abc import Callable

from tgir.catalogue.matching.identifiers import MENTION
from tgir.catalogue.xml.elements import (
    Element,
    attribute,
    children,
    period,
    text,
    text_or_href,
    texts,
    url,
)
from tgir.catalogue.xml.formats import Field, Format, unless
from tgir.catalogue.xml.relators import column_for


def _title(info: Element) -> str:
    start = " ".join(texts(info, "nonSort"))
    start += "" if start.endswith(("'", "\N{RIGHT SINGLE QUOTATION MARK}", "-")) else " "
    title = ": ".join([*texts(info, "title"), *texts(info, "subTitle")])
    parts = [title, *texts(info, "partNumber"), *texts(info, "partName")]
    return (start + ". ".join(filter(None, parts))).strip()


def _is_main_title(info: Element) -> bool:
    is_main = info.get("type") in (None, "translated") or info.get("usage") == "primary"
    return is_main and bool(texts(info, "title"))


def _name(name: Element) -> str:
    order = {"family": 0, "termsOfAddress": 2, "date": 3}
    parts = sorted(children(name, "namePart"), key=lambda p: order.get(p.get("type", ""), 1))
    return ", ".join(filter(None, map(text, parts))) or "; ".join(texts(name, "displayForm"))


def _belongs_in(column: str) -> Callable[[Element], bool]:
    def test(name: Element) -> bool:
        relators = texts(name, "role/roleTerm") or [name.get("displayLabel", "")]
        return column_for(relators, "creator", "creator") == column

    return test


def _dates(tag: str) -> Callable[[Element], list[str]]:
    """Return a reader of one kind of date in `originInfo`, which joins a start to its end."""

    def read(origin: Element) -> list[str]:
        dates, start = list[str](), ""
        for element in children(origin, tag):
            if (point := element.get("point")) == "end":
                dates.append(period(start, text(element)))
                start = ""
            elif point == "start":
                dates.append(start)
                start = text(element)
            else:
                dates.append(text(element))
        return [*dates, start]

    return read


def _is_digitisation(origin: Element) -> bool:
    return "digiti" in f"{origin.get('eventType')} {origin.get('displayLabel')}".lower()


def _is_about_use(condition: Element) -> bool:
    return attribute(condition, "type").lower().startswith(("use", "rights", "copyright", "licen"))


def _is_valid(identifier: Element) -> bool:
    return identifier.get("invalid") != "yes"


def _is_of_type(*types: str) -> Callable[[Element], bool]:
    return lambda item: item.get("type") in types


def _identifiers(item: Element) -> list[str]:
    return texts(item, "identifier") + texts(item, "location/url")


MODS = Format(
    "MODS",
    records=("mods",),
    is_wrapper=lambda name: name in ("holdingSimple", "copyInformation"),
    fields=(
        Field("title", "titleInfo", _title, _is_main_title),
        Field("title", "titleInfo", _title, is_fallback=True),
        Field("other title", "titleInfo", _title, unless(_is_main_title)),
        Field("description", "abstract"),
        *(
            Field("date", "originInfo", _dates(tag), unless(_is_digitisation), is_fallback=True)
            for tag in ("dateCreated", "dateIssued", "copyrightDate", "dateOther")
        ),
        Field("issued", "originInfo", _dates("dateIssued"), lambda e: texts(e, "dateCreated")),
        Field("period", "subject/temporal"),
        Field("creator", "name", _name, _belongs_in("creator")),
        Field("other name", "name", _name, _belongs_in("other name")),
        Field("place", "subject/geographic"),
        Field("place", "subject/hierarchicalGeographic", lambda place: map(text, place)),
        Field(
            "place",
            "originInfo/place/placeTerm",
            when=lambda term: term.get("type") != "code",
            is_fallback=True,
        ),
        Field("subject", "subject/topic subject/occupation"),
        Field("subject", "subject/name", _name),
        Field("subject", "subject/titleInfo", _title),
        Field("subject", "name", _name, _belongs_in("subject")),
        Field("type", "typeOfResource genre subject/genre physicalDescription/form"),
        Field("format", "physicalDescription/extent physicalDescription/note"),
        Field("note", "note tableOfContents"),
        Field("publisher", "originInfo/publisher"),
        Field("language", "language/languageTerm"),
        Field("identifier", "identifier", text, _is_valid),
        Field("link", "identifier", url, _is_valid),
        Field("link", "location/url", url),
        Field(
            "collection",
            "relatedItem",
            lambda item: texts(item, "titleInfo/title"),
            _is_of_type("host", "series"),
        ),
        Field("container", "location/shelfLocator"),
        Field("repository", "location/physicalLocation"),
        Field("access", "accessCondition", text_or_href, unless(_is_about_use)),
        Field("rights", "accessCondition", text_or_href, _is_about_use),
        Field("_id", "identifier", text, _is_valid),
        Field("_link", "location/url"),
        Field("_record id", "recordInfo/recordIdentifier location/itemIdentifier"),
        Field("_record id", ".", lambda record: record.get("ID", "")),
        Field(MENTION, "identifier", text, unless(_is_valid)),
        Field(MENTION, "location/shelfLocator"),
        Field(
            MENTION,
            "relatedItem",
            _identifiers,
            _is_of_type("constituent", "otherFormat", "original"),
        ),
    ),
)
