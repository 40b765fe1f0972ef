"""Decides whether the leading folders in a catalogue's paths mean the folder being indexed."""

import itertools
import re
from collections.abc import Iterable, Sequence
from functools import cache

from tgir.catalogue.matching.names import Folders, Name, is_copy_folder
from tgir.catalogue.paths import NamedPath, Subfolders
from tgir.text.spelling import folded


class RootFolder:
    """The folder that is being indexed, as a catalogue's paths may refer to it.

    A catalogue may know the folder by another name, but may also list other folders' files. The
    methods judge a `lead`, which is the folders of a row's path that come before a file's own path
    within this folder: ("scans", "box1") for `scans/box1/a.jpg` if the file is `a.jpg`.
    """

    def __init__(
        self,
        roots: Sequence[NamedPath],
        listed_as: str | None,
        named: Iterable[Folders],
        subfolders: Subfolders,
    ) -> None:
        """Compare the folder's own path with the paths in the catalogue.

        Args:
            roots: The folder's paths, as given and with links resolved.
            listed_as: The catalogue's name for the folder, if the user has given it.
            named: The folders of every path in the catalogue.
            subfolders: Lists a folder, to tell whether a path leads into a neighbour of this one.
        """
        self._paths: list[list[NamedPath]] = [
            [part for part in (root, *root.parents)[:-1] if not is_copy_folder(folded(part.name))]
            for root in roots
        ]
        self._listed_as = None if listed_as is None else Name.parse(f"{listed_as}/_").folders
        self._agreement, self._is_elsewhere = cache(self._count), cache(self._contradicts)
        self._subfolders = cache(lambda folder: set(map(folded, subfolders(folder))))
        leads = (folders[:end] for folders in set(named) for end in range(1, len(folders) + 1))
        self._best = max(map(self._agreement, leads), default=0)

    def is_certain(self, lead: Folders) -> bool:
        """Tell whether `lead` is the end of the folder's own path, or ends in `listed_as`."""
        if self._listed_as is not None:
            return not lead or (
                bool(self._listed_as) and lead[-len(self._listed_as) :] == self._listed_as
            )
        return self._agreement(lead) == len(lead)

    def is_possible(self, lead: Folders, name: Name) -> bool:
        """Tell whether `lead` may be the folder's path on another machine, or before a renaming."""
        if self._listed_as is not None or self._is_elsewhere(lead):
            return False
        return bool(name.suffix or self._agreement(lead))  # A1200/5 is a shelf mark, not 5.jpg.

    def is_named(self, lead: Folders) -> bool:
        """Tell whether `lead` at least ends in the folder's own name."""
        return self._agreement(lead) > 0

    def _count(self, lead: Folders) -> int:
        """Count the last folders of `lead` that agree with the end of the folder's own path."""
        pairs = (zip(reversed(lead), path, strict=False) for path in self._paths)
        agreeing = ((theirs == folded(ours.name) for theirs, ours in each) for each in pairs)
        return max(sum(itertools.takewhile(bool, each)) for each in agreeing)

    def _contradicts(self, lead: Folders) -> bool:
        """Tell whether `lead` means another folder.

        It does if other rows' paths agree better, or if the last folder that differs from ours is
        of the same numbered series, or exists beside or inside ours.
        """
        if (same := self._agreement(lead)) < self._best:
            return True
        theirs = lead[-same - 1]
        for ours in (path[same] for path in self._paths if len(path) > same):
            is_of_a_series = _unnumbered(theirs) == _unnumbered(folded(ours.name))
            if is_of_a_series or theirs in self._subfolders(ours.parent) | self._subfolders(ours):
                return True
        return False


def _unnumbered(folder: str) -> str:
    """Strip a folder's name of numbers and lone letters, so that box1 and box2 compare equal."""
    return re.sub(r"\d+[a-z]?|(?<![^\W_])[a-z](?![^\W_])|[\W_]", "", folder)
