"""Reading the caption and fields that a picture carries in XMP, IPTC or EXIF.

A file and its XMP sidecar go in, and a caption and fields come out. Each is taken from the first
standard that has it. `standards.py` reads those, and `authorship.py` tells what a person said of
the photograph from what a camera or scanner said of the file.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tgir.sources.embedded_metadata.authorship import Authorship
from tgir.sources.embedded_metadata.standards import PLACE_PARTS, Properties, standards_of
from tgir.sources.record import MOST_CAPTION_LETTERS
from tgir.sources.source import Source

# Together these keep the fields within what a record may hold.
MOST_TERM_LETTERS, MOST_TERMS, MOST_KEYWORDS = 500, 150, 1000

# The top of a hierarchy of tags, such as People/Ada Quill, may say what kind its terms are.
_BRANCHES = {
    "people": re.compile("people|persons?|person(en|nes|as|e|er)|who|faces", re.IGNORECASE),
    "place": re.compile(
        "places?|locations?|where|orte?|lieux|lugares|luoghi|plaatsen", re.IGNORECASE
    ),
}
_PROGRAMS_OWN_BRANCHES = ("darktable", "_digikam_internal_tags_")


def embedded_wording(
    source: Source, sidecar: Source | None
) -> tuple[str | None, dict[str, Any] | None]:
    """Return a picture's own caption and its fields, or None for either.

    The fields are `title`, `description`, `date`, `creator`, `place`, `people` and `keywords`. Of
    each, the sidecar's comes first, then XMP's, IPTC's and EXIF's.

    Raises:
        OSError: The picture or its sidecar cannot be read.
    """
    standards = standards_of(source, sidecar)
    authorship = Authorship(standards, stem=Path(source.path or "").stem)
    description, headline, title, comment, remark = (
        authorship.typed_text(name)[:MOST_CAPTION_LETTERS]
        for name in ("description", "headline", "title", "comment", "remark")
    )
    caption = description or comment or headline or title
    # Cameras put too much into EXIF's UserComment, the remark, for it to serve as a caption.
    others = (text for text in (headline, comment, remark) if text not in ("", caption, title))
    tagged = _by_branch(_first(standards, "tags"))
    place = [term for part in PLACE_PARTS for term in _first(standards, part)]
    fields = {
        "title": title if title != caption else None,
        "description": "\n".join(dict.fromkeys(others)),
        "date": authorship.date()[:MOST_TERM_LETTERS],
        "creator": _one_or_list(_terms(authorship.creators())),
        "place": _one_or_list(_terms([*place, *tagged["place"]])),
        "people": _terms([*_first(standards, "people"), *tagged["people"]]),
        "keywords": _terms([*_first(standards, "keywords"), *tagged["keywords"]], MOST_KEYWORDS),
    }
    return caption or None, {name: value for name, value in fields.items() if value} or None


def _first(standards: Sequence[Properties], name: str) -> list[str]:
    """Return a property's values in the first standard that has any."""
    return next(filter(None, (said[name] for said in standards)), [])


def _by_branch(tags: Iterable[str]) -> dict[str, list[str]]:
    """Sort the terms of hierarchical tags into people, places and other keywords."""
    terms: dict[str, list[str]] = {"people": [], "place": [], "keywords": []}
    for tag in tags:
        top, *below = (term.strip() for term in tag.split("|" if "|" in tag else "/"))
        if top.lower() in _PROGRAMS_OWN_BRANCHES:
            continue
        field = next((name for name, tops in _BRANCHES.items() if tops.fullmatch(top)), "keywords")
        if field == "people":  # The levels above a person are groups, such as "Family".
            terms[field] += below[-1:]
        else:
            terms[field] += below[::-1] if field == "place" else below or [top]
    return terms


def _terms(terms: Iterable[str], most: int = MOST_TERMS) -> list[str]:
    return list(dict.fromkeys(term[:MOST_TERM_LETTERS] for term in terms if term))[:most]


def _one_or_list(terms: list[str]) -> str | list[str]:
    return terms[0] if len(terms) == 1 else terms
