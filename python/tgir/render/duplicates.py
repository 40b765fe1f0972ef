"""Groups of duplicates as a contact sheet."""

from collections.abc import Sequence
from functools import partial

from PIL import Image

from tgir.index import Duplicate, Index
from tgir.render.results import MOST_HITS, thumbnail
from tgir.render.sheet import Tile, contact_sheet


def duplicates_sheet(index: Index, groups: Sequence[Sequence[Duplicate]]) -> Image.Image:
    """Each group starts with a framed picture. Past MOST_HITS pictures, the title says so."""
    members = [(number, member) for number, group in enumerate(groups, 1) for member in group]
    tiles = [
        Tile(
            thumbnail(partial(index.picture, member.id), None),
            f"Group {number}" + (f" · {member.kind} of {member.of}" if member.of else ""),
            member.id,
            member.caption,
            highlighted=member.of is None,
        )
        for number, member in members[:MOST_HITS]
    ]
    title = f"Groups of duplicates: {len(groups)}"
    if len(tiles) < len(members):
        title += f". The first {len(tiles)} of their {len(members)} pictures"
    return contact_sheet(tiles, title)
