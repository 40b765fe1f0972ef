"""Originals that are objects in S3, or in any other store that fsspec knows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO, Self, cast

from tgir.pictures.boxes import Box
from tgir.pictures.images import Picture, read_file
from tgir.sources.remote import objects
from tgir.sources.remote.address import Address, Place
from tgir.sources.remote.session import RequestSession
from tgir.sources.remote.stamps import HeaderSummary
from tgir.sources.source import (
    FetchContext,
    Fetched,
    RemoteSource,
    Source,
    naming_failures,
    orientation_in,
    turned,
    visible_paths,
)


@dataclass(frozen=True)
class StoredObject(RemoteSource):
    """A page of an object in an object store. `remote/stamps.py` describes its stamp."""

    @classmethod
    def owns(cls, root: Place) -> bool:
        """Tell whether the root is an address, such as s3://bucket/scans."""
        return isinstance(root, Address)

    @classmethod
    def list_root(cls, root: Place) -> list[Self]:
        """Return the objects under a root that are not hidden, with their stamps."""
        listed = objects.listing(Address(root))
        return [
            cls(root, path, stamp=listed[path].stamp, is_archived=listed[path].is_archived)
            for path in visible_paths(listed)
        ]

    @classmethod
    def subfolders(cls, folder: Place) -> list[str]:
        """Return the names of the folders directly inside one, or none if it cannot be listed."""
        return objects.subfolders(Address(folder))

    @classmethod
    def read_bytes(cls, file: Place) -> bytes:
        """Download a whole object into memory."""
        return objects.content(Address(file))

    def open(self) -> BinaryIO:
        """Open a listed object for its headers. Only the blocks that are read are downloaded."""
        return cast("BinaryIO", objects.RangeReader(*self._location, self.stamp or "0"))

    def look_up(self, known: Source | None, context: FetchContext) -> Fetched:
        """Compare its size and ETag with those of `known`, and download it if they differ."""
        known = known or self
        # A source with a fingerprint comes from an index, so its stamp may be out of date.
        is_just_listed = self.stamp and not self.fingerprint
        present = self if is_just_listed else self._restamped(context.session)
        summary = HeaderSummary.in_stamp(present.stamp)
        if summary and summary.orientation:
            orientation = summary.orientation.value
        else:  # Only a listing shows that a sidecar has gone, and an archived object is not read.
            is_known_to_have_none = is_just_listed and not self.is_archived
            orientation = 0 if is_known_to_have_none else orientation_in(known.fingerprint)
        if present.is_unchanged(known):
            # What was found in its headers still holds, even if this run has not looked.
            stamp = present.stamp if summary else known.stamp
            fingerprint = turned(known.fingerprint, orientation)
            return Fetched(replace(present, stamp=stamp, fingerprint=fingerprint))
        download = present._downloaded(context)
        found = replace(present, fingerprint=turned(download.fetch(), orientation))
        return Fetched(found, partial(found._decode, download, context.enough))

    def prefetch(self, context: FetchContext) -> Fetched:
        """Download the object."""
        return Fetched(self, partial(self._decode, self._downloaded(context), context.enough))

    def read(self, enough: int | None, box: Box | None) -> Picture:
        """Download the object and decode its page, with few retries, as a reader is waiting."""
        download = self._downloaded(FetchContext(RequestSession.brief(), enough))
        return self._decode(download, enough, box)

    @property
    def _location(self) -> tuple[Address, str]:
        return Address(self.root), str(self.path)

    def _restamped(self, session: RequestSession) -> Self:
        with self._requesting(session):
            return replace(self, stamp=objects.current_stamp(*self._location))

    def _downloaded(self, context: FetchContext) -> objects.Download:
        stamp = self.stamp or self._restamped(context.session).stamp
        download = context.shared(objects.Download, *self._location, stamp)
        with self._requesting(context.session):
            download.fetch()
        return download

    def _decode(
        self, download: objects.Download, enough: int | None, box: Box | None = None
    ) -> Picture:
        orientation = orientation_in(self.fingerprint)
        if not self.fingerprint and (summary := HeaderSummary.in_stamp(self.stamp)):
            orientation = summary.orientation.value if summary.orientation else 0
        return read_file(
            download.open,
            str(self),
            page=self.page,
            enough=enough,
            box=box,
            orientation=orientation,
        )

    @contextmanager
    def _requesting(self, session: RequestSession) -> Iterator[None]:
        with naming_failures(self):
            session.wait()
            with session.attempting(self.root):
                yield
