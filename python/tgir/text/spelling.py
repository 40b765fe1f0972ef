"""Forms of text in which two spellings of the same thing are equal."""

import re
import unicodedata

MONTHS = "january february march april may june july august september october november december"


def folded(text: str) -> str:
    """Without differences of letter case, Unicode form or kind of space."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def column_key(name: str) -> str:
    """Return a column's name without its letter case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", folded(name))


def id_spelling(name: str) -> str:
    """In NFC, with a file name's bytes that are not UTF-8 percent-escaped."""
    escaped = re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", name)
    return unicodedata.normalize("NFC", escaped)


def plain_number(text: str) -> str:
    """Exports often write the whole number 1938 as 1938.0."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)
