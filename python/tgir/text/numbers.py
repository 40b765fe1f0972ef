"""Reads numbers as catalogues write them, with decimal commas and separators of thousands."""

import math
import re
import unicodedata
from enum import IntEnum

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. '\u2019])\d{3}(?:\1\d{3})*(?!\1)([.,]\d+)?")
_PLAIN = re.compile(r"[-+]?(\d+([.,]\d+)?|\.\d+)(e[-+]\d+)?")
_DOUBTFUL = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}")


class Notation(IntEnum):
    """What the spelling of one value shows about how its column writes numbers.

    `DECIMAL_COMMA` is a value such as 1,5. `POINT_AND_THREE` (1.200) and `COMMA_AND_THREE` (1,200)
    are ambiguous by themselves. `DIGITS` is any other text with a digit in it.
    """

    NO_DIGITS, DIGITS, DECIMAL_COMMA, POINT_AND_THREE, COMMA_AND_THREE = range(5)


def read_number(text: str) -> float:
    """Return the number that the text spells, or NaN if it is not a number.

    The ambiguous 1.200 and 1,200 are read as in English. A caller that sees the whole column can
    correct that with the help of `notation`.
    """
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if notation(text) != Notation.POINT_AND_THREE and (found := _GROUPED.fullmatch(text)):
        return float(text.replace(found[1], "").replace(",", "."))
    return float(text.replace(",", ".")) if _PLAIN.fullmatch(text) else math.nan


def notation(text: str) -> Notation:
    """Classify a value by the way in which it uses points and commas.

    If a column has a value with a decimal comma, its 1.200 is 1200 and its 1,200 is 1.2.
    """
    if found := _DOUBTFUL.fullmatch(text):
        return Notation.POINT_AND_THREE if found[1] == "." else Notation.COMMA_AND_THREE
    if re.fullmatch(r"[-+]?[\d. ]+,\d+", text):
        return Notation.DECIMAL_COMMA
    return Notation.DIGITS if re.search(r"\d", text) else Notation.NO_DIGITS
