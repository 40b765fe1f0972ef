"""The list of the kinds of source, and the choice among them."""

from tgir.sources.iiif.canvas import IiifCanvas
from tgir.sources.local import LocalFile
from tgir.sources.object_store import StoredObject
from tgir.sources.remote.address import Place
from tgir.sources.source import InMemory, Source

KINDS: list[type[Source]] = [
    IiifCanvas,
    StoredObject,
    LocalFile,
]
"""The first kind that owns a root is taken, and the last two own all others. New ones go first."""


def kind_of(root: Place) -> type[Source]:
    """Return the class of the sources that lie under a folder or address."""
    return next(kind for kind in KINDS if kind.owns(root))


def stored_source(
    root: Place | None,
    path: bytes | None,
    page: int = 0,
    stamp: str | None = None,
    fingerprint: str = "",
) -> Source:
    """Rebuild a source of the right kind from the columns that an index stores for it.

    Raises:
        ValueError: The path is garbled. TypeError means the same.
    """
    if root is None or path is None:
        return InMemory(root, None, page, stamp, fingerprint)
    if b"\0" in path:
        raise ValueError(path)
    return kind_of(root).unpacked(root, path, page, stamp, fingerprint)
