"""The pictures that are searched, with all that is derived from their stored columns."""

from tgir.search.gallery.gallery import Gallery

__all__ = ["Gallery"]
