"""Formats a workbook's values as a spreadsheet shows them, by Excel's number formats.

A catalogue's shelf mark may be stored as the number 42 with the format `"HB-"0000`, while its file
is named after the text that people see, HB-0042. A format is split into tokens, and at semicolons
into sections for positive numbers, negative numbers, zero and text.
"""

import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal

# The names in the standard library's `calendar` would follow the host program's locale.
_MONTHS = "January February March April May June July August September October November December"
_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|y+|m+|d+|h+|s+|e[+-]|.', re.IGNORECASE | re.DOTALL
)
_DIGITS = ("0", "#", "?")


def displayed_text(value: object, number_format: str) -> str:
    """Return the text that a spreadsheet shows for a cell's value under an Excel number format.

    A whole date is always written as 1938-05-01, since its format may follow the reader's country.
    """
    if isinstance(value, bool):
        return str(value).upper()
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format) if number_format != "General" else ():
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    if isinstance(value, datetime.datetime):
        return _date(value, sections[0])
    if isinstance(value, int | float):
        return _number(value, sections)
    if isinstance(value, str) and "@" in sections[-1]:
        return "".join(value if token == "@" else _literal(token) for token in sections[-1])
    return str(value)


def _literal(token: str) -> str:
    """Return the text that a token prints when it is not a placeholder."""
    if token[0] == "[":  # This is a colour or a locale, which may bring a currency.
        return token[2:-1].partition("-")[0] if token[1] == "$" else ""
    return {'"': token[1:-1], "\\": token[1:], "_": " ", "*": ""}.get(token[0], token)


def _date(moment: datetime.datetime, tokens: list[str]) -> str:
    """Follow a format that shows only a year or a month, and write any other date as ISO 8601."""
    parts = {token[0].lower() for token in tokens} & set("ymdhs")
    if not parts <= set("ym") or not parts:
        has_time = parts & set("hs") and moment.time() != datetime.time()
        return moment.isoformat(" ", "seconds") if has_time else moment.date().isoformat()
    name = _MONTHS.split()[moment.month - 1]
    forms = {
        "yy": f"{moment.year % 100:02}",
        "m": str(moment.month),
        "mm": f"{moment.month:02}",
        "mmm": name[:3],
    }
    longest = {"y": str(moment.year), "m": name}
    return "".join(forms.get(t.lower()) or longest.get(t[0].lower()) or _literal(t) for t in tokens)


def _number(value: float, sections: list[list[str]]) -> str:
    """Format a number by the section for its sign, filling the digit placeholders 0, # and ?."""
    at = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
    tokens = sections[at]
    sign = "-" if value < 0 and at == 0 else ""  # A section for negatives has its own sign.
    general = str(abs(int(value))) if value == int(value) else f"{abs(value):.15g}"
    has_conditions = any(re.match(r"\[[<>=]", token) for each in sections for token in each)
    is_fraction = "/" in tokens and "?" in tokens
    if has_conditions or is_fraction or not tokens or {"e+", "e-"} & set(map(str.lower, tokens)):
        return f"-{general}" if value < 0 else general  # Such formats are rare in a catalogue.
    if not any(token in _DIGITS for token in tokens):
        texts = (general if t.lower() in ("general", "@") else _literal(t) for t in tokens)
        return sign + "".join(texts)

    point = tokens.index(".") if "." in tokens else len(tokens)
    before, after = tokens[:point], tokens[point + 1 :]
    places = Decimal(10) ** -sum(token in _DIGITS for token in after)
    scaled = Decimal(general) * 100 ** tokens.count("%")
    whole, _, fraction = f"{scaled.quantize(places, ROUND_HALF_UP, Context(999)):f}".partition(".")
    digits = whole.lstrip("0").zfill(before.count("0"))
    if "," in before:
        digits = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits)
    left, slots = "", sum(token in _DIGITS for token in before)
    for token in reversed(before):  # Each slot takes a digit, and the first all that are left.
        if token in _DIGITS:
            slots -= 1
            cut = -1 if slots else 0
            left, digits = digits[cut:] + left, digits[:cut]
        elif token != ",":
            left = _literal(token) + left
    decimals = iter(fraction.rstrip("0").ljust(after.count("0"), "0"))
    right = "".join(next(decimals, "") if token in _DIGITS else _literal(token) for token in after)
    return sign + left + digits + (f".{right}" if right else "")
