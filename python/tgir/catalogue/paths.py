"""The little that a catalogue's reader needs to know of a path, wherever that leads."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Protocol, Self


class NamedPath(Hashable, Protocol):
    """A path on a disk, or an address in an object store or on the web. It is never opened here."""

    @property
    def name(self) -> str:
        """Its last part."""

    @property
    def suffix(self) -> str:
        """The suffix of its last part, with the dot."""

    @property
    def parent(self) -> Self:
        """The folder that holds it."""

    @property
    def parents(self) -> Sequence[Self]:
        """All the folders above it, the nearest first."""


Subfolders = Callable[[NamedPath], Iterable[str]]
"""A function that gives the names of the folders directly inside a folder."""
