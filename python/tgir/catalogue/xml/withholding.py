"""Keeps out whatever a catalogue marks as not for the public.

EAD says so with `audience="internal"`, on any element, and MODS with `shareable="no"`.
"""

from typing import cast

from lxml import etree

from tgir.catalogue.xml.elements import Element, empty, href, name_of
from tgir.catalogue.xml.formats import Format, Values

WITHHELD = "internal"

_MARKED = "translate(normalize-space(@audience), 'INTERAL', 'interal') = 'internal'"
_IS_WITHHELD = etree.XPath(
    f"ancestor-or-self::*[@audience][{_MARKED}] or *[@audience][local-name() = 'did'][{_MARKED}]"
)
_PARTS = etree.XPath(f"descendant::*[@audience or @shareable][{_MARKED} or @shareable = 'no']")
_ACCESS_STATEMENTS = ("accessrestrict", "userestrict")


def public_values(format: Format, record: Element) -> tuple[Values | None, Values | None]:
    """Read a record without its marked elements, which are emptied.

    Returns:
        The values that may be published, or None if the whole record is marked. Then the values
        of a bare row for the files that are withheld, or None if there are none. Those files need a
        row of their own, or they would take their series' row and be open with it.
    """
    if _IS_WITHHELD(record):
        names = {column: v for column, v in format.read(record).items() if column.startswith("_")}
        return None, names | {"audience": [WITHHELD]}
    parts = cast(list[Element], _PARTS(record))
    files = [href(each) for part in parts for each in part.iter("{*}dao", "{*}daoloc")]
    for part in reversed(parts):
        # A restriction must not vanish, or the record would inherit its parent's open status.
        around = (*part.iterancestors(), *part.iter())
        restrictions = [each.tag for each in around if name_of(each) in _ACCESS_STATEMENTS]
        empty(part)
        for tag in restrictions:
            etree.SubElement(record, tag).text = WITHHELD
    return format.read(record), {"_link": files, "audience": [WITHHELD]} if files else None
