"""Forms of text in which two spellings of the same thing are equal."""

import datetime
import re
import unicodedata
from contextlib import suppress

MONTHS = "january february march april may june july august september october november december"
_DATE_FORMS = (
    r"(?P<y>\d{4})[-/](?P<m>\d\d?)[-/](?P<d>\d\d?)(?:[ t]00:00:00)?",
    r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4})",
    r"(?P<d>\d\d?)[ -](?P<m>[a-z]{3,9})[ -](?P<y>\d{4})",
    r"(?P<m>[a-z]{3,9}) (?P<d>\d\d?),? (?P<y>\d{4})",
    r"(?P<d>\d\d?)/(?P<m>\d\d?)/(?P<y>\d{4})",
    r"(?P<m>\d\d?)/(?P<d>\d\d?)/(?P<y>\d{4})",
)


def folded(text: str) -> str:
    """Without differences of letter case, Unicode form or kind of space."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def id_spelling(name: str) -> str:
    """In NFC, with a file name's bytes that are not UTF-8 percent-escaped."""
    escaped = re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", name)
    return unicodedata.normalize("NFC", escaped)


def plain_number(text: str) -> str:
    """Exports often write the whole number 1938 as 1938.0."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)


def date_spellings(text: str) -> list[str]:
    """The folded forms that surely mean the same day as `text`. 01/02/1938 means none surely."""
    days, names = set(), MONTHS.split()
    numbers = {name[:length]: at for at, name in enumerate(names, 1) for length in (3, 9)}
    for found in filter(None, (re.fullmatch(form, text) for form in _DATE_FORMS)):
        with suppress(ValueError):
            month = numbers.get(found["m"]) or int(found["m"])
            days.add(datetime.date(int(found["y"]), month, int(found["d"])))
    if len(days) != 1:
        return []
    (day,) = days
    y, name, forms = day.year, names[day.month - 1], [f"{day} 00:00:00", f"{day}t00:00:00"]
    for d, m in ((f"{day.day}", f"{day.month}"), (f"{day.day:02}", f"{day.month:02}")):
        forms += [f"{y}-{m}-{d}", f"{y}/{m}/{d}", f"{d}.{m}.{y}"]
        forms += [f"{d}/{m}/{y}", f"{m}/{d}/{y}"] * (day.day > 12 or day.day == day.month)
        for word in (name, name[:3]):
            forms += [f"{d} {word} {y}", f"{d}-{word}-{y}", f"{word} {d}, {y}", f"{word} {d} {y}"]
    return forms
