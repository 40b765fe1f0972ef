"""Addresses on other machines, in a form that is safe to store and to show."""

import os
import re
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from tgir.errors import InputError
from tgir.sources.remote import credentials

_SCHEME = re.compile(r"([a-z][\w+.-]*::)*[a-z][\w+.-]+://", re.IGNORECASE)


class Address(str):
    """A URL with no credential in it, which has those of a `Path`'s properties that tgir needs."""

    __slots__ = ()

    def __truediv__(self, inner: object) -> "Address":
        return Address(f"{self._as_folder}{inner}")

    @property
    def is_web(self) -> bool:
        """Whether its scheme is http or https."""
        return self.lower().startswith(("http://", "https://"))

    @property
    def name(self) -> str:
        """The last part of its path."""
        return (urlsplit(self).path if self.is_web else self).rpartition("/")[2]

    @property
    def suffix(self) -> str:
        """The suffix of its name, with the dot."""
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "Address":
        """The address without its last part. A scheme alone is its own parent."""
        scheme, slashes, rest = self.partition("://")
        return Address(scheme + slashes + rest.rpartition("/")[0])

    @property
    def parents(self) -> tuple["Address", ...]:
        """All the addresses above it, the nearest first."""
        return () if (parent := self.parent) == self else (parent, *parent.parents)

    @property
    def _as_folder(self) -> str:
        return self if self.endswith("://") else f"{self}/"


Place = Path | Address
"""A file or folder, on this machine or on another."""


def is_address(place: object) -> bool:
    """Tell whether a value is text that starts with a scheme, such as s3://."""
    return isinstance(place, str) and bool(_SCHEME.match(place))


def place_of(given: str | os.PathLike[str]) -> Place:
    """Turn what a user has typed into a path or an address.

    The credentials in a web address are taken out of it, and remembered in memory.

    Raises:
        InputError: The address is not valid, or is an object store's and holds a secret.
    """
    if isinstance(given, Address):
        return given
    if not is_address(text := os.fspath(given)):
        return Path(text)
    scheme, _, rest = text.partition("://")
    if (address := Address(f"{scheme.lower()}://{rest}")).is_web:
        return Address(credentials.taken_from(address))
    if any(re.search(r"://[^/]*:.*@|\?.*=", link) for link in address.split("::")):
        raise InputError(
            "An object store's address cannot hold a password or a query, as the index stores it. "
            "Give keys in the environment, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "or in fsspec's configuration."
        )
    return Address(f"{scheme.lower()}://{rest.rstrip('/')}")


def resolved(place: Place) -> Place:
    """Return a root as an index stores it: a path is made absolute and its links are resolved."""
    return place.resolve() if isinstance(place, Path) else place


def path_inside(place: Place, folder: Place) -> str | None:
    """Return the path from `folder` to `place`: "" if they are the same, None if it is outside."""
    if place == folder:
        return ""
    if isinstance(place, Path) and isinstance(folder, Path):
        return str(place.relative_to(folder)) if place.is_relative_to(folder) else None
    if isinstance(place, Address) and isinstance(folder, Address):
        return place.removeprefix(folder / "") if place.startswith(folder / "") else None
    return None
