"""Taking values out of untrusted JSON, as Presentation 2 and 3 spell them. Nothing here raises."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from tgir.sources.remote.credentials import without_given
from tgir.text.markup import has_markup, without_markup

Node = dict[str, Any]
MOST_SIZES = 64

_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def several(value: object) -> list[Any]:
    """Return a value as a list, since JSON-LD lets one value stand for a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def nodes(value: object) -> list[Node]:
    """Return the JSON objects in a value. A bare address becomes an object with only that id."""
    found = ({"id": each} if isinstance(each, str) else each for each in several(value))
    return [each for each in found if isinstance(each, dict)]


def are_all_nodes(value: object) -> bool:
    """Tell whether `nodes` passes over nothing, such as a null in a list."""
    return len(nodes(value)) == len(several(value))


def type_of(node: Node) -> str:
    """Return a node's type in lower case, without a prefix such as sc:, or "" if it has none."""
    kinds = [each for each in several(node.get("type", node.get("@type"))) if isinstance(each, str)]
    return _printable(kinds[0].rpartition(":")[2].lower()[:40]) if kinds else ""


def address_of(node: Node, document: str) -> str:
    """Return a node's id, resolved against its `document`'s address and without credentials.

    The result is "" if the node has no id.
    """
    given = node.get("id") or node.get("@id")
    given = re.sub("[\t\r\n]", "", _printable(given)).strip() if isinstance(given, str) else ""
    if not given:
        return ""
    with suppress(ValueError):
        given = given if re.match(r"\w+:", given) else urljoin(document, given)
    return without_given(given)


def size_of(node: Node) -> tuple[int, int] | None:
    """Return a node's width and height, or None unless it has both."""
    width, height = number(node.get("width")), number(node.get("height"))
    return (width, height) if width and height else None


def sizes_of(service: Node) -> tuple[tuple[int, int], ...]:
    """Return the widths and heights that an image service lists, the smallest first."""
    return tuple(sorted(filter(None, map(size_of, nodes(service.get("sizes"))[:MOST_SIZES]))))


def number(value: Any) -> int:
    """Return a value as a positive whole number below 2**31, or 0 if it is not one."""
    with suppress(TypeError, ValueError, OverflowError):
        return count if 0 < (count := int(float(value))) < 1 << 31 else 0
    return 0


def texts(value: object) -> list[str]:
    """Return the plain text of a label or value in all its languages, English first."""
    ranked = sorted(_tagged(value, "none", 0), key=lambda pair: _rank(pair[0]))
    return list(dict.fromkeys(filter(None, (plain_text(text) for _, text in ranked))))


def plain_text(text: str) -> str:
    """Return text without HTML, control characters or credentials. Paragraphs become lines."""
    # The specification has HTML start with a tag, but institutions put tags anywhere.
    text = without_markup(text.replace("\n", " ") if has_markup(text) else text)
    lines = (" ".join(line.split()) for line in _printable(text).splitlines())
    return without_given(unicodedata.normalize("NFC", "\n".join(filter(None, lines))))


def _tagged(value: object, language: str, depth: int) -> Iterator[tuple[str, str]]:
    """Yield each text in a value with its language, whichever way the JSON nests them."""
    for each in several(value) if depth < 5 else ():
        if isinstance(each, list):
            yield from _tagged(each, language, depth + 1)
        elif not isinstance(each, dict):
            if each is not None:
                yield language, str(each)
        elif key := next((k for k in ("@value", "value", "label", "@id") if k in each), None):
            own = each.get("@language") or each.get("language") or language
            yield from _tagged(each[key], str(own), depth + 1)
        else:
            for own, said in each.items():
                if own not in ("type", "@type", "@language", "format"):
                    yield from _tagged(said, own, depth + 1)


def _rank(language: str) -> int:
    return {"en": 0, "eng": 0, "none": 1, "@none": 1}.get(language.lower().partition("-")[0], 2)


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("", text)
