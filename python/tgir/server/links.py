"""The archive's own links, which may be filled in from a record."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import quote

from tgir.cataloguing.cells import cell_text
from tgir.errors import InputError
from tgir.server.languages import Wording
from tgir.store import StoredRecord
from tgir.store.filters import comparable

_GAP = re.compile(r"\{([^{}]+)\}")
# A gap may come only after the host, so that no record can choose the scheme or the site.
_START = re.compile(r"https?://[^/?#@{}\s]+([/?#]|$)|mailto:[^?{}\s]+(\?|$)|/(?![/\\{])")
_WEB_ADDRESS = re.compile(r"https?://[^\s<>\"]*[^\s<>\";,]", re.IGNORECASE)
OWN_GAPS = "id", "stem", "caption"


@dataclass(frozen=True)
class Link:
    """A link that the page shows, such as an imprint.

    Attributes:
        label: Its text, or a text for each language.
        url: Its address. With a gap such as `{id}`, it is shown in each record's Details, and
            otherwise at the foot of the page.
    """

    label: Wording
    url: str


def require_address(template: str) -> None:
    """Raise InputError unless this is a web address, a path on the same site, or a mailto link."""
    if not _START.match(template) or set("{}") & set(_GAP.sub("", template)):
        raise InputError(
            "A link is an address such as https://example.org/record/{id}, /imprint or "
            f"mailto:desk@example.org, not {template!r}."
        )


def gaps_in(template: str) -> set[str]:
    """Return the comparable names in an address's braces."""
    return set(map(comparable, _GAP.findall(template)))


def filled_in(template: str, record: StoredRecord) -> str | None:
    """Fill an address's gaps with a record's values, or return None if it lacks one."""
    own = record.id, PurePosixPath(record.id).stem, record.caption
    values = dict(zip(OWN_GAPS, own, strict=True))
    # Many catalogues have a column "id", which is then what their addresses use.
    values |= {comparable(name): cell_text(value) for name, value in record.metadata.items()}
    if not all(values.get(name, "").strip() for name in gaps_in(template)):
        return None
    return _GAP.sub(
        lambda gap: quote(values[comparable(gap[1])].strip(), errors="replace"), template
    )


def first_web_address(cells: Iterable[str]) -> str | None:
    """Return the first http or https address in some cells."""
    return next((found[0] for cell in cells if (found := _WEB_ADDRESS.search(cell))), None)
