"""MARC 21 in XML. A path is a field's number, and its reader names the subfields."""

import re
from collections.abc import Callable

from tgir.catalogue.matching.identifiers import MENTION
from tgir.catalogue.xml.elements import Element, children, is_url, period, text
from tgir.catalogue.xml.formats import Field, Format, unless
from tgir.catalogue.xml.relators import column_for

# Cataloguers end each part with punctuation. A full stop after a short word may abbreviate it.
_FINAL_MARK = re.compile(r"\s*[/:;,=]$|(?:(?<=\w{4})|(?<=[\d)\]]))\.$")
_NAMES = "100 110 111 700 710 711 720"
_SUBDIVISIONS = "vxyz"


def _number(field: Element) -> str:
    """Return a field's number. Field 880 repeats another in its own script, and counts as that."""
    number = field.get("tag", "")
    if number == "880" and (linked := "".join(_subfields(field, "6"))[:3]) not in ("260", "264"):
        return linked
    return number


def _subfields(field: Element, codes: str) -> list[str]:
    return [text(each) for each in field if each.get("code", "?") in codes]


def _each(codes: str) -> Callable[[Element], list[str]]:
    """Return a reader that gives each of these subfields as a value of its own."""
    return lambda field: [_FINAL_MARK.sub("", said) for said in _subfields(field, codes)]


def _joined(codes: str) -> Callable[[Element], str]:
    """Return a reader that joins these subfields into a heading, with dashes at subdivisions."""

    def read(field: Element) -> str:
        heading = ""
        for each in field:
            if (code := each.get("code", "?")) in codes and (said := text(each)):
                is_subdivision = code in _SUBDIVISIONS and heading
                heading = f"{_FINAL_MARK.sub('', heading)} --" if is_subdivision else heading
                heading += f" {said}"
        return _FINAL_MARK.sub("", heading.strip())

    return read


def _prose(codes: str) -> Callable[[Element], str]:
    """Return a reader that joins these subfields as they are written."""
    return lambda field: " ".join(_subfields(field, codes))


def _belongs_in(column: str) -> Callable[[Element], bool]:
    return lambda field: column_for(_subfields(field, "e4"), "creator", "creator") == column


def _coded_date(field: Element) -> str:
    """Read the dates in field 008, whose character 6 says how the next eight are meant."""
    if not (found := re.match(r".{6}([a-z])(\d[\du]{3})(\d[\du]{3})?", field.text or "")):
        return ""
    kind, first, second = (each.replace("u", "X") for each in found.groups(""))
    if kind in "ikmq" and second not in ("", "9999"):
        return period(first, second)
    return second if kind in "pr" and second else first  # A reissue gives the original's second.


def _access(field: Element) -> str:
    """Read field 506, which may say by its first indicator alone whether restrictions apply."""
    coded = {"0": "No restrictions", "1": "Restrictions apply"}.get(field.get("ind1", ""), "")
    return " ".join(_subfields(field, "af")) or coded


def _is_related(link: Element) -> bool:
    """Tell whether field 856 leads to something else, such as a finding aid."""
    return link.get("ind2") == "2"


def _is_live_record(element: Element) -> bool:
    """Tell whether an element has fields, and its leader does not mark it as deleted."""
    is_deleted = any((leader.text or "")[5:6] == "d" for leader in children(element, "leader"))
    return not is_deleted and bool(children(element, "controlfield", "datafield"))


MARC = Format(
    "MARCXML",
    records=("record",),
    is_record=_is_live_record,
    step_of=_number,
    fields=(
        Field("title", "245", _joined("abknps")),
        Field("other title", "130 240 242 246 740", _joined("abnp")),
        Field("description", "520", _prose("ab")),
        Field("date", "245", _each("f")),
        Field("date", "264", _each("c"), lambda field: field.get("ind2") == "0", is_fallback=True),
        Field("date", "260 264", _each("c"), lambda f: f.get("ind2") != "4", is_fallback=True),
        Field("date", "008", _coded_date, is_fallback=True),
        Field("date", "264", _each("c"), is_fallback=True),
        Field("period", "648", _each("a")),
        Field("creator", _NAMES, _joined("abcdq"), _belongs_in("creator")),
        Field("other name", _NAMES, _joined("abcdq"), _belongs_in("other name")),
        Field("place", "651 751", _each("a")),
        Field("place", "662 752", _each("abcdfg")),
        Field("place", "600 610 611 650 651 655", _each("z")),
        Field("subject", "600 610 611 630 650", _joined("abcdqt" + _SUBDIVISIONS)),
        Field("subject", "653", _each("a")),
        Field("subject", _NAMES, _joined("abcdq"), _belongs_in("subject")),
        Field("type", "336 655", _each("a")),
        Field("format", "300 340", _joined("abcef")),
        Field("note", "500 505 508 511 518", _prose("aodpt")),
        Field("publisher", "260 264", _joined("ab")),
        Field("language", "041", _each("a")),
        Field("identifier", "001"),
        Field("identifier", "024 035 037", _each("a")),
        Field("link", "856", lambda field: filter(is_url, _subfields(field, "u"))),
        Field("collection", "490 773 830", _joined("at")),
        Field("container", "852", _joined("hij")),
        Field("repository", "852", _joined("abc")),
        Field("access", "506", _access),
        Field("rights", "540", lambda field: _prose("af")(field) or _prose("u")(field)),
        Field("_link", "856", lambda field: _subfields(field, "uf"), unless(_is_related)),
        Field("_id", "024 037", _each("a")),
        Field("_number", "035", _each("a")),
        Field("_record id", "001"),
        Field(MENTION, "010 028 050 084 090 099", _joined("a")),
        Field(MENTION, "852", _each("hjp")),
    ),
)
