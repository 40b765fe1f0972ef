"""What one document of a IIIF collection lists: its members, its next page and its total."""

import re
from typing import NamedTuple

from tgir.sources.iiif.values import Node, address_of, nodes, number, several, texts, type_of

MEMBER_KEYS = ("items", "members", "collections", "manifests")
_PAGING_WORDS = re.compile("next|page|offset|cursor|start", re.IGNORECASE)


class CollectionMember(NamedTuple):
    """One entry in a collection's list. Its address is empty if it has none."""

    address: str
    entry: Node

    @property
    def label(self) -> str:
        """Its label in all its languages, joined by spaces."""
        return " ".join(texts(self.entry.get("label")))

    @property
    def is_labelled_next(self) -> bool:
        """Whether its label says that it is the next page, and so not the first."""
        return "next" in self.label.lower()


def members_of(node: Node, url: str) -> list[CollectionMember]:
    """Return all the entries of a collection, with an empty one for each that is misshapen."""
    values = [value for key in MEMBER_KEYS for value in several(node.get(key))]
    entries = [next(iter(nodes([value])), {}) for value in values]
    return [CollectionMember(address_of(entry, url), entry) for entry in entries]


def linked_page(node: Node, key: str, url: str) -> CollectionMember | None:
    """Return the page that a link such as `next` or `last` names, if there is such a link."""
    if not node.get(key):
        return None
    entry = next(iter(nodes(node[key])), {})
    return CollectionMember(address_of(entry, url), entry)


def nested_page(
    node: Node, url: str, unmet: list[CollectionMember], *, is_page: bool
) -> CollectionMember | None:
    """Return the member that seems to be the collection's next page, if any.

    Presentation 3 has no paging, so servers list the next page as a collection within the present
    one. Only its place and its name tell it from a true subcollection. A wrong guess costs little,
    as the member is read either way. It only decides which records are kept if it fails.

    Args:
        node: The collection.
        url: Its address.
        unmet: Its members that the walk has not met before, which leaves out earlier pages.
        is_page: Whether it is itself a later page.
    """
    if "items" not in node or not unmet:
        return None
    collections = [each for each in unmet if type_of(each.entry) == "collection"]
    if len(collections) == 1 and len(unmet) > 1:
        return collections[0]
    last = unmet[-1]
    if type_of(last.entry) not in ("", "collection"):
        return None
    differs_by_number = re.sub(r"\d+", "", last.address) == re.sub(r"\d+", "", url)
    is_all_that_is_left = is_page and len(unmet) == 1 and differs_by_number
    is_named_so = _PAGING_WORDS.search(f"{last.address} {last.label}")
    return last if is_all_that_is_left or is_named_so else None


def stated_total(node: Node) -> int:
    """Return how many members a collection says that it has on all its pages, or 0."""
    return number(node.get("total") or node.get("totalItems"))


def is_embedded(entry: Node) -> bool:
    """Tell whether a member's entry holds its own content, so that there is nothing to fetch."""
    return any(entry.get(key) for key in (*MEMBER_KEYS, "sequences", "images"))
