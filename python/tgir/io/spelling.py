"""Forms of text in which two spellings of the same thing are equal."""

import re
import unicodedata


def folded(text: str) -> str:
    """Without differences of letter case, Unicode form or kind of space."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def plain_number(text: str) -> str:
    """Exports often write the whole number 1938 as 1938.0."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)
