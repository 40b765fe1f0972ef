"""Whether the leading folders in a catalogue's paths mean the folder that is being indexed."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from functools import cache

from tgir.catalogue.matching.names import Folders, Name, is_copy_folder
from tgir.sources.remote import objects
from tgir.sources.remote.address import Address, Place
from tgir.text.spelling import folded


class Places:
    """A catalogue may know the folder by another name, but may also list other folders.

    `roots` are the folder's paths, as given and with links resolved.
    """

    def __init__(
        self, roots: Sequence[Place], listed_as: str | None, named: Iterable[Folders]
    ) -> None:
        self._paths: list[list[Place]] = [
            [part for part in (root, *root.parents)[:-1] if not is_copy_folder(folded(part.name))]
            for root in roots
        ]
        self._listed_as = None if listed_as is None else Name.parse(f"{listed_as}/_").folders
        self._agreement, self._is_elsewhere = cache(self._count), cache(self._contradicts)
        self._subfolders = cache(_subfolders)
        leads = (folders[:end] for folders in set(named) for end in range(1, len(folders) + 1))
        self._best = max(map(self._agreement, leads), default=0)

    def is_certain(self, lead: Folders) -> bool:
        """Whether these leading folders are the end of the folder's own path."""
        if self._listed_as is not None:
            return not lead or (
                bool(self._listed_as) and lead[-len(self._listed_as) :] == self._listed_as
            )
        return self._agreement(lead) == len(lead)

    def is_possible(self, lead: Folders, name: Name) -> bool:
        """Whether they may be its path on another machine, or before it was renamed."""
        if self._listed_as is not None or self._is_elsewhere(lead):
            return False
        return bool(name.suffix or self._agreement(lead))  # A1200/5 is a shelf mark, not 5.jpg

    def is_named(self, lead: Folders) -> bool:
        """Whether they at least end in the folder's name."""
        return self._agreement(lead) > 0

    def _count(self, lead: Folders) -> int:
        """How many of the last folders are the same as those of the folder's path."""
        pairs = (zip(reversed(lead), path, strict=False) for path in self._paths)
        agreeing = ((theirs == folded(ours.name) for theirs, ours in each) for each in pairs)
        return max(sum(itertools.takewhile(bool, each)) for each in agreeing)

    def _contradicts(self, lead: Folders) -> bool:
        """Whether other rows fit better, or the first folder that differs is a sibling of ours."""
        if (same := self._agreement(lead)) < self._best:
            return True
        theirs = lead[-same - 1]
        for ours in (path[same] for path in self._paths if len(path) > same):
            is_of_a_series = _unnumbered(theirs) == _unnumbered(folded(ours.name))
            if is_of_a_series or theirs in self._subfolders(ours.parent) | self._subfolders(ours):
                return True
        return False


def _unnumbered(folder: str) -> str:
    return re.sub(r"\d+[a-z]?|(?<![^\W_])[a-z](?![^\W_])|[\W_]", "", folder)


def _subfolders(folder: Place) -> set[str]:
    if isinstance(folder, Address):
        return set(map(folded, objects.subfolders(folder)))
    return set(map(folded, next(os.walk(folder), ("", [], []))[1]))
