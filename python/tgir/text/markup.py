"""Turns the HTML or EAD markup in a catalogue's text into what a reader saw on the page."""

import html
import re
from html.entities import html5
from html.parser import HTMLParser

_BLOCKS = "p|br|div|li|ul|ol|tr|td|th|table|h[1-6]|hr|dd|dt|dl|blockquote|lb|head|item|chronitem"
_INLINE = "a|b|i|u|em|strong|span|small|sub|sup|img|font|cite|abbr|script|style|iframe|svg|emph"
_OPENING = re.compile(r"<(/?)([a-z][\w:-]*)(\s[^<>]*?)?(/?)>|<", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_ENTITY = re.compile(r"&(#\d{1,7}|#[xX][\da-fA-F]{1,6}|\w{2,31});")


def has_markup(text: str) -> bool:
    """Tell whether text has tags, as opposed to brackets such as those of "<illegible>"."""
    return "<" in _with_brackets_escaped(text)


def without_markup(text: str) -> str:
    """Return text without its tags and entities. Paragraphs and list items become lines.

    Example:
        >>> without_markup("The <emph>Marigold</emph> &amp; <illegible>")
        'The Marigold & <illegible>'
    """
    if "<" not in text or "<" not in (escaped := _with_brackets_escaped(text)):
        return _ENTITY.sub(_character, text)
    # Where tags make the lines, a line break in the source is only a space.
    if re.search(rf"<(\w+:)?({_BLOCKS})\b", escaped, re.IGNORECASE):
        escaped = escaped.replace("\n", " ")
    parser = _Text()
    parser.feed(escaped)
    parser.close()
    lines = (" ".join(line.split()) for line in "".join(parser.parts).splitlines())
    return "\n".join(filter(None, lines))


def _with_brackets_escaped(text: str) -> str:
    """Escape each "<" that starts no tag. A tag has a well-known name, or else is closed.

    A comment is replaced by a tag that shows nothing.
    """
    closed = set(re.findall(r"</([\w:-]+)\s*>", text.lower()))

    def escaped(found: re.Match[str]) -> str:
        name, attributes = (found[2] or "").lower(), (found[3] or "").strip()
        # "<a man>" is a cataloguer's remark, as attributes have values.
        is_known = re.fullmatch(f"{_BLOCKS}|{_INLINE}", name) and (
            "=" in attributes or not (attributes or name in ("head", "item"))
        )
        return found[0] if is_known or name in closed or found[4] else f"&lt;{found[0][1:]}"

    commented, end, rest = text.rpartition("-->")  # The search stays linear if one is left open.
    return _OPENING.sub(escaped, _COMMENT.sub("<span>", commented + end) + rest)


def _character(entity: re.Match[str]) -> str:
    is_known = entity[1].startswith("#") or f"{entity[1]};" in html5
    return html.unescape(entity[0]) if is_known else entity[0]


class _Text(HTMLParser):
    """A parser that collects the readable text of HTML in `parts`."""

    # In EAD, a title is a work's name inside a sentence, and may hold more tags.
    RCDATA_CONTENT_ELEMENTS = ()  # type: ignore[misc, unused-ignore]

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._is_code = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_endtag(tag)
        self._is_code = tag in ("script", "style")
        if tag == "img":
            self.parts.append(f" {dict(attrs).get('alt') or ''} ")

    def handle_endtag(self, tag: str) -> None:
        self._is_code = False
        if re.fullmatch(_BLOCKS, tag.rpartition(":")[2]):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._is_code:
            self.parts.append(data)
