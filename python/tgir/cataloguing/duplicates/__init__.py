"""Groups of pictures that come from one exposure."""

from tgir.cataloguing.duplicates.groups import VERSION, linked_groups
from tgir.cataloguing.duplicates.pairs import Link

__all__ = ["VERSION", "Link", "linked_groups"]
