"""The stamp of an object in an object store, which an index keeps with each of its records.

A stamp is the object's size and version, as in `1024:9b2cf5`. If the object's headers had to be
read, a bar and what they showed follow. So the index itself knows enough to leave an unchanged
object unread, which matters because an object in an archive tier cannot be read at all.
"""

import hashlib
import itertools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

# What file systems call the value that changes with the content, the most reliable first.
_VERSIONS = ("ETag", "etag", "generation", "CRC", "sha", "mtime", "modify", "last_modified")


def stamp_of(details: Mapping[str, Any]) -> str:
    """Make a stamp from the details that fsspec gives of an object."""
    version = next((details[name] for name in _VERSIONS if details.get(name)), None)
    version = version or hashlib.sha256(repr(sorted(details.items())).encode()).hexdigest()
    return f"{details['size']}:{version}".replace('"', "")


def size_in(stamp: str) -> int:
    """Return the object's size in bytes."""
    return int(stamp.partition(":")[0])


def version_in(stamp: str | None) -> str:
    """Return the part of a stamp that a listing gives, which changes only with the content."""
    return (stamp or "").partition("|")[0]


class SidecarOrientation(NamedTuple):
    """How an object's sidecar turns it."""

    sidecar: str
    """The stamp of the sidecar that was read, or "" if there was none."""
    value: int
    """The EXIF orientation that takes the place of the object's own, or 0 if none does."""


@dataclass(frozen=True)
class HeaderSummary:
    """What an object's headers showed.

    Attributes:
        frames: The frame of each of its pictures. Thumbnails and pyramid levels leave gaps.
        sidecar: The stamp of the XMP sidecar that was read with its embedded caption. It is
            empty if there was no sidecar, and None if the caption was not wanted.
        orientation: How its sidecar turns it. None in the stamps of earlier releases.
    """

    frames: tuple[int, ...]
    sidecar: str | None
    orientation: SidecarOrientation | None = None

    def added_to(self, stamp: str | None) -> str:
        """Return the stamp with this summary in it."""
        # Every page stores this, so the steps between frames are run-length encoded.
        steps = (after - before for before, after in itertools.pairwise((0, *self.frames)))
        runs = [(step, len(list(same))) for step, same in itertools.groupby(steps)]
        parts = [runs, self.sidecar, *(self.orientation or ())]
        return f"{version_in(stamp)}|{json.dumps(parts, separators=(',', ':'))}"

    @classmethod
    def in_stamp(cls, stamp: str | None) -> Self | None:
        """Return the summary that a stamp holds, or None if it holds none."""
        try:
            runs, sidecar, *turn = json.loads((stamp or "").partition("|")[2])
            steps = [step for step, count in runs for _ in range(count)]
            frames = tuple(itertools.accumulate(steps))
            return cls(frames, sidecar, SidecarOrientation(*turn) if turn else None)
        except (ValueError, TypeError):
            return None
