"""Draws groups of duplicates as a contact sheet."""

from collections.abc import Sequence
from functools import partial

from PIL import Image

from tgir.index import Duplicate, Index
from tgir.render.results import MOST_HITS, thumbnail
from tgir.render.sheet import Card, contact_sheet


def duplicates_sheet(index: Index, groups: Sequence[Sequence[Duplicate]]) -> Image.Image:
    """Draw groups of duplicates as a contact sheet.

    Each group starts with its first member, which is outlined. At most 500 pictures are drawn, and
    the title says so if there are more.

    Args:
        index: The index that holds the pictures. An unreadable original gets a placeholder.
        groups: The groups, as `Index.duplicates` returns them.

    Returns:
        The sheet, as an RGB image.

    Raises:
        InputError: A member is no longer in the index.
    """
    members = [(number, member) for number, group in enumerate(groups, 1) for member in group]
    cards = [
        Card(
            thumbnail(partial(index.picture, member.id), None),
            f"Group {number}" + (f" · {_relation(member)}" if member.of else ""),
            member.id,
            member.caption,
            highlighted=member.of is None,
        )
        for number, member in members[:MOST_HITS]
    ]
    title = f"Groups of duplicates: {len(groups)}"
    if len(cards) < len(members):
        title += f". The first {len(cards)} of their {len(members)} pictures"
    return contact_sheet(cards, title)


def _relation(member: Duplicate) -> str:
    """Say what a member is to an earlier one, such as "mirrored crop of a.jpg"."""
    return " ".join([*member.alterations, member.kind, f"of {member.of}"])
