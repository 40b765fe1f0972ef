"""Takes names, attributes and text from XML elements, whatever namespace they are in."""

import re
from collections.abc import Iterator
from functools import lru_cache

from lxml import etree

Element = etree._Element

# These elements of EAD and HTML stand on lines of their own, and those of a row side by side.
_BLOCKS = {"p", "lb", "br", "div", "li", "tr", "item", "defitem", "chronitem", "row", "addressline"}
_CELLS = {"entry", "td", "th", "label", "event", "eventgrp", "part", "quantity", "unittype"}
_HEADINGS = {"head", "listhead", "thead"}
_URL = re.compile(r"https?://\S+", re.IGNORECASE)


@lru_cache(maxsize=4096)
def local_name(tag: str) -> str:
    """Return a tag or an attribute's name without its namespace."""
    return tag.rpartition("}")[2]


def name_of(element: Element | None) -> str:
    """Return an element's tag without its namespace, or "" if there is no element."""
    return "" if element is None else local_name(element.tag)


def attribute(element: Element, *names: str) -> str:
    """Return the value of an element's first attribute that has one of these names, or ""."""
    for name, value in element.items():
        if local_name(str(name)) in names:
            return str(value).strip()
    return ""


def children(element: Element, *names: str) -> list[Element]:
    """Return the children that have one of these names."""
    return [child for child in element if local_name(child.tag) in names]


def texts(element: Element, path: str) -> list[str]:
    """Return the text of each element at a path such as "role/roleTerm", unless it is empty."""
    found = [element]
    for name in path.split("/"):
        found = [child for parent in found for child in children(parent, name)]
    return [said for each in found if (said := text(each))]


def text(element: Element) -> str:
    """Return the text that a reader sees: a line for each paragraph, and no heading or markup."""
    if not len(element):
        return " ".join((element.text or "").split())
    lines = "".join(_pieces(element)).split("\0")  # XML cannot hold this character itself.
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if (name := local_name(child.tag)) not in _HEADINGS:
            render = child.get("render", "")
            quote = '"' if "doublequote" in render else "'" if "singlequote" in render else ""
            mark = "\0" if name in _BLOCKS else " " if name in _CELLS else quote
            if name == "item" and name_of(element) == "defitem":
                mark = " "  # It shares a line with its label.
            yield from (mark, *_pieces(child), mark)
        yield child.tail or ""


def empty(element: Element) -> None:
    """Remove an element's content and attributes, but not the text that follows it."""
    element.clear(keep_tail=True)  # type: ignore[call-arg]


def is_url(value: str) -> bool:
    """Tell whether a value is one address on the web."""
    return bool(_URL.fullmatch(value))


def url(element: Element) -> str:
    """Return an element's text if it is an address on the web, and otherwise ""."""
    return said if is_url(said := text(element)) else ""


def href(element: Element) -> str:
    """Return the address or file name to which an element links, or ""."""
    return attribute(element, "href", "resource")


def text_or_href(element: Element) -> str:
    """Return an element's text or, if it has none, the address to which it links."""
    return text(element) or href(element)


def period(start: str, end: str) -> str:
    """Write a range of dates as ISO 8601 does, with two dots for an end that is not known."""
    return start if start == end else f"{start or '..'}/{end or '..'}"
