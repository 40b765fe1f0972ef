"""Normalises text, so that two spellings of the same thing compare equal, and spells counts."""

import re
import unicodedata


def folded(text: str) -> str:
    """Return the text case-folded and in Unicode NFC, with single spaces between its words."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def column_key(name: str) -> str:
    """Return a column's name without its letter case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", folded(name))


def id_spelling(name: str) -> str:
    """Spell a file name as a record's id: in NFC, with bytes that are not UTF-8 percent-escaped."""
    escaped = re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", name)
    return unicodedata.normalize("NFC", escaped)


def counted(count: int, noun: str) -> str:
    """Spell a count with a noun whose plural ends in s, as in "1 record" and "1,200 records"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def plain_number(text: str) -> str:
    """Drop the ".0" that exports add to a whole number, as in 1938.0. Other text is unchanged."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)
