"""A workbook's values, as their number formats show them."""

import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal

from tgir.text.spelling import MONTHS

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|y+|m+|d+|h+|s+|e[+-]|.', re.IGNORECASE | re.DOTALL
)
_DIGITS = ("0", "#", "?")


def shown(value: object, number_format: str) -> str:
    """A whole date is always written 1938-05-01, as its format may follow the reader's country."""
    if isinstance(value, bool):
        return str(value).upper()
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format) if number_format != "General" else ():
        sections.append([]) if token == ";" else sections[-1].append(token)
    if isinstance(value, datetime.datetime):
        return _date(value, sections[0])
    if isinstance(value, int | float):
        return _number(value, sections)
    if isinstance(value, str) and "@" in sections[-1]:
        return "".join(value if token == "@" else _literal(token) for token in sections[-1])
    return str(value)


def _literal(token: str) -> str:
    if token[0] == "[":  # a colour or a locale, which may bring a currency
        return token[2:-1].partition("-")[0] if token[1] == "$" else ""
    return {'"': token[1:-1], "\\": token[1:], "_": " ", "*": ""}.get(token[0], token)


def _date(moment: datetime.datetime, tokens: list[str]) -> str:
    parts = {token[0].lower() for token in tokens} & set("ymdhs")
    if not parts <= set("ym") or not parts:
        has_time = parts & set("hs") and moment.time() != datetime.time()
        return moment.isoformat(" ", "seconds") if has_time else moment.date().isoformat()
    name = MONTHS.split()[moment.month - 1].title()
    forms = {
        "yy": f"{moment.year % 100:02}",
        "m": str(moment.month),
        "mm": f"{moment.month:02}",
        "mmm": name[:3],
    }
    longest = {"y": str(moment.year), "m": name}
    return "".join(forms.get(t.lower()) or longest.get(t[0].lower()) or _literal(t) for t in tokens)


def _number(value: float, sections: list[list[str]]) -> str:
    at = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
    tokens, sign = sections[at], "-" * (value < 0 and not at)
    general = str(abs(int(value))) if value == int(value) else f"{abs(value):.15g}"
    has_conditions = any(re.match(r"\[[<>=]", token) for each in sections for token in each)
    is_fraction = "/" in tokens and "?" in tokens
    if has_conditions or is_fraction or not tokens or {"e+", "e-"} & set(map(str.lower, tokens)):
        return "-" * (value < 0) + general  # rare in a catalogue, so left plain
    if not any(token in _DIGITS for token in tokens):
        return sign + "".join(
            general if t.lower() in ("general", "@") else _literal(t) for t in tokens
        )

    point = tokens.index(".") if "." in tokens else len(tokens)
    before, after = tokens[:point], tokens[point + 1 :]
    places = Decimal(10) ** -sum(token in _DIGITS for token in after)
    scaled = Decimal(general) * 100 ** tokens.count("%")
    whole, _, fraction = f"{scaled.quantize(places, ROUND_HALF_UP, Context(999)):f}".partition(".")
    digits = whole.lstrip("0").zfill(before.count("0"))
    if "," in before:
        digits = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits)
    left, slots = "", sum(token in _DIGITS for token in before)
    for token in reversed(before):  # each slot takes a digit, and the first all that are left
        if token in _DIGITS:
            cut = -1 if (slots := slots - 1) else 0
            left, digits = digits[cut:] + left, digits[:cut]
        elif token != ",":
            left = _literal(token) + left
    decimals = iter(fraction.rstrip("0").ljust(after.count("0"), "0"))
    right = "".join(next(decimals, "") if token in _DIGITS else _literal(token) for token in after)
    return sign + left + digits + "." * (point < len(tokens) and bool(right)) + right
