"""Listing and downloading objects, in S3 or in any other store that fsspec knows.

Every function here raises RemoteError if the store fails, and InputError if a package is missing.
"""

import hashlib
import io
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple, cast

from tgir.errors import Error, InputError, explain
from tgir.settings import setting
from tgir.sources.remote.address import Address
from tgir.sources.remote.credentials import MASK, masked
from tgir.sources.remote.session import RemoteError
from tgir.sources.remote.stamps import size_in, stamp_of

BLOCK_BYTES, KEPT_BLOCKS, MOST_BYTES_IN_MEMORY = 128 << 10, 32, 16 << 20
_ARCHIVE_CLASSES = ("GLACIER", "DEEP_ARCHIVE")
_SECRET_VARIABLE = re.compile("(AWS|FSSPEC|AZURE)_.*(KEY|KEY_ID|SECRET|TOKEN|PASSWORD|STRING)")
_connecting = threading.Lock()


class ArchivedError(RemoteError):
    """The object at `path` is in an archive tier, and cannot be read until it is restored."""

    def __init__(self, path: str) -> None:
        super().__init__(
            f"{path.rpartition('/')[2] or 'it'} is archived, as in S3 Glacier. Restore it, for "
            "example with `aws s3api restore-object`, and run this again"
        )
        self.path = path


class Listed(NamedTuple):
    """What a listing tells of one object."""

    stamp: str
    is_archived: bool
    """Whether its storage class is an archive tier. A restored copy may be readable even so."""


def listing(root: Address) -> dict[str, Listed]:
    """List every object under `root`, by its path from there.

    Raises:
        RemoteError: Any part of the listing has failed. A partial listing is never returned.
    """
    with _using(root) as (store, base):
        found = _s3_objects(store, base) if _is_s3(root) else store.find(base, detail=True).items()
        lead = f"{base.strip('/')}/".lstrip("/")
        return {
            path.removeprefix(lead): Listed(
                stamp_of(details), is_archived=details.get("StorageClass") in _ARCHIVE_CLASSES
            )
            for name, details in found
            if (path := name.lstrip("/")).startswith(lead) and details["type"] != "directory"
        }


def _s3_objects(store: Any, base: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name and details of each object under `base`, as fsspec's `find` gives them.

    s3fs's own `find` also builds a tree of folders, in time that is quadratic in their number.
    """
    bucket, folder, _ = store.split_path(base)
    request = {"Bucket": bucket, "Prefix": f"{folder}/" if folder else ""}
    while True:
        page = store.call_s3("list_objects_v2", **request, **store.req_kw)
        for entry in page.get("Contents", ()):
            yield f"{bucket}/{entry['Key']}", {**entry, "type": "file", "size": entry["Size"]}
        if not page.get("IsTruncated"):
            return
        request["ContinuationToken"] = page["NextContinuationToken"]


def subfolders(folder: Address) -> list[str]:
    """Return the names of the folders directly inside one, or none if it cannot be listed."""
    with suppress(RemoteError), _using(folder) as (store, base):
        inside = store.ls(base, detail=True) if base else []
        return [Path(each["name"]).name for each in inside if each["type"] == "directory"]
    return []


def current_stamp(root: Address, path: str) -> str:
    """Ask the store for one object's stamp, as a listing would give it."""
    with _using(root, path) as (store, name):
        return stamp_of(store.info(name))


def content(file: Address) -> bytes:
    """Download a whole object into memory."""
    with _using(file) as (store, name):
        return bytes(store.cat_file(name))


class Download:
    """A copy of an object, made by the first thread to call `fetch`. A large one goes to disk."""

    def __init__(self, root: Address, path: str, stamp: str) -> None:
        self._root, self._path, self._size = root, path, size_in(stamp)
        self._turn, self._content, self._sha256 = threading.Lock(), b"", ""
        self._spool: IO[bytes] | None = None

    def fetch(self) -> str:
        """Download the object unless that has been done, and return its SHA-256."""
        with self._turn:
            if not self._sha256:
                self._download()
                with self.open() as file:
                    self._sha256 = hashlib.file_digest(cast("Any", file), "sha256").hexdigest()
        return self._sha256

    def open(self) -> BinaryIO:
        """Open the copy for reading, once it has been fetched."""
        return Path(self._spool.name).open("rb") if self._spool else io.BytesIO(self._content)

    def _download(self) -> None:
        with _using(self._root, self._path) as (store, name):
            if self._size > MOST_BYTES_IN_MEMORY:
                self._spool = tempfile.NamedTemporaryFile(prefix="tgir-")  # noqa: SIM115
                store.get_file(name, self._spool.name)
            else:
                self._content = store.cat_file(name)


class RangeReader(io.RawIOBase):
    """An object as a file that can seek, of which only the blocks that are read are downloaded.

    Decoders would take a failed read for damage, so the failure is raised when `with` is left.
    """

    def __init__(self, root: Address, path: str, stamp: str) -> None:
        self._root, self._path, self._size = root, path, size_in(stamp)
        self._at, self._blocks = 0, dict[int, bytes]()
        self._failure: RemoteError | None = None

    def __exit__(self, *exception: object) -> None:
        self.close()
        if self._failure:
            raise self._failure

    def readable(self) -> bool:
        """Tell `io` that it can be read."""
        return True

    def seekable(self) -> bool:
        """Tell `io` that it can seek."""
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move to an offset, with no request, and return the new position."""
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        """Fill a buffer from the present position, and return how many bytes were read."""
        view, done = memoryview(buffer).cast("B"), 0
        while (wanted := min(len(view) - done, self._size - self._at)) > 0:
            number, start = divmod(self._at, BLOCK_BYTES)
            if wanted > BLOCK_BYTES:
                part = self._range(self._at, wanted)
            else:
                part = self._block(number)[start : start + wanted]
            if not part:
                break
            view[done : done + len(part)] = part
            done, self._at = done + len(part), self._at + len(part)
        return done

    def readall(self) -> bytes:
        """Read to the end in one request, rather than block by block."""
        return self.read(max(0, self._size - self._at)) or b""

    def _block(self, number: int) -> bytes:
        if number not in self._blocks:
            if len(self._blocks) >= KEPT_BLOCKS:
                del self._blocks[next(iter(self._blocks))]
            self._blocks[number] = self._range(number * BLOCK_BYTES, BLOCK_BYTES)
        return self._blocks[number]

    def _range(self, start: int, length: int) -> bytes:
        """Download a range of bytes. After a failure, which is kept for later, return none."""
        if not self._failure:
            try:
                with _using(self._root, self._path) as (store, name):
                    end = min(start + length, self._size)
                    return bytes(store.cat_file(name, start=start, end=end))[:length]
            except RemoteError as error:
                self._failure = error
        return b""


def _is_s3(root: Address) -> bool:
    """Tell whether it is plain S3, and not a chain of file systems such as a zip file in S3."""
    return root.startswith("s3://") and "::" not in root


@contextmanager
def _using(root: Address, path: str = "") -> Iterator[tuple[Any, str]]:
    """Yield the file system and its name for a path, and turn its errors into RemoteError."""
    try:
        is_s3 = _is_s3(root)
        with _connecting:
            store, base = _connected("s3://" if is_s3 else root, _identity())
        base = root.removeprefix("s3://") if is_s3 else base
        folder = base if is_s3 else base.rstrip("/")  # In S3, even a doubled slash is in the key.
        yield store, f"{folder}/{path}" if base and path else base or path
    except (Error, MemoryError):
        raise
    except Exception as error:  # Each file system has errors of its own.
        raise _explained(error, path) from None


def _identity() -> object:
    """Return a value that changes when a new client is needed, as after a fork or new keys."""
    names = (name for name in os.environ if name.startswith("AWS_"))
    return os.getpid(), setting("object_reads"), *((name, os.environ[name]) for name in names)


@lru_cache(maxsize=16)
def _connected(root: str, identity: object) -> tuple[Any, str]:
    """Return fsspec's file system for a root and the root's path there, cached by `identity`."""
    try:
        import fsspec

        options: dict[str, Any] = {"skip_instance_cache": True, "use_listings_cache": False}
        if root == "s3://":
            own = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
            options["config_kwargs"] = {"max_pool_connections": setting("object_reads"), **own}
            # By default s3fs holds ten parts of 50 MB of each object in memory. With one part at
            # a time it streams to disk, and tgir already reads several objects at once.
            options["max_concurrency"] = 1
        store, base = fsspec.url_to_fs(root, **options)
        if root == "s3://":
            store.split_path = partial(_bucket_and_key, store.split_path)
            store.connect()  # Each of the first threads would otherwise make a client.
    except ImportError as error:
        if root == "s3://" or error.name == "fsspec":
            raise InputError(
                "Object stores need the extra `s3`. In tgir's checkout, run: pip install '.[s3]'"
            ) from None
        raise InputError(f"{root} needs another package: {explain(error)}.") from None
    return store, base


def _bucket_and_key(
    split_path: Callable[[str], tuple[str, str, object]], path: str
) -> tuple[str, str, None]:
    """Split a path as s3fs's `split_path` does, but leave "?versionId=" in the key.

    A mirrored web site has such names, and s3fs would read another object in their place.
    """
    start, mark, rest = path.partition("?versionId=")
    bucket, key, _ = split_path(start)
    return bucket, key + mark + rest, None


def _explained(error: Exception, path: str) -> RemoteError:
    """Put a file system's error into words that name the remedy and hold no key."""
    # s3fs raises a PermissionError for an archived object, with botocore's error as its cause.
    answer = getattr(error.__cause__, "response", None)
    if isinstance(answer, dict) and answer.get("Error", {}).get("Code") == "InvalidObjectState":
        return ArchivedError(path)
    if isinstance(error, FileNotFoundError):
        return RemoteError("there is no such bucket or object. Check the address")
    reason = masked(explain(error)).rstrip(".")
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.fullmatch(name) and len(value := value.strip()) > 3:
            reason = reason.replace(value, MASK)
    return RemoteError(
        f"{reason}. Check the address, and this machine's keys and endpoint: for S3, "
        "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL",
        may_pass=not isinstance(error, PermissionError),
    )
