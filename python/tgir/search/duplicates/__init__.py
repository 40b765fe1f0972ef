"""Groups of pictures that come from one exposure."""

from tgir.search.duplicates.groups import VERSION, linked_groups
from tgir.search.duplicates.pairs import Link

__all__ = ["VERSION", "Link", "linked_groups"]
