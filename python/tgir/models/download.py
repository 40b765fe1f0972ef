"""Fetches a model's files from Hugging Face, and checks that they are the right ones."""

import hashlib
import io
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import constants

from tgir.errors import ModelError, explain
from tgir.progress import Progress, ProgressCallback

logger = logging.getLogger(__name__)


def place_in_cache(repository: str, commit: str | None) -> str:
    """Return the folder of a commit's files, relative to the root of the Hugging Face cache."""
    return f"models--{repository.replace('/', '--')}/snapshots/{commit}"


def download(repository: str, commit: str | None, name: str, progress: ProgressCallback) -> Path:
    """Return the path of a repository's file in the Hugging Face cache, fetching it if need be.

    A cached file at a pinned commit needs no network. With no commit, the latest is fetched.

    Raises:
        ModelError: The file cannot be downloaded.
    """
    if (cached := Path(constants.HF_HUB_CACHE, place_in_cache(repository, commit), name)).is_file():
        return cached
    # Importing these takes longer than a search.
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Relay(tqdm):  # type: ignore[type-arg]
        """A progress bar that draws nothing, and reports to `progress` instead."""

        def __init__(self, **options: Any) -> None:
            counts = {key: options[key] for key in ("total", "initial") if key in options}
            # One file may get two bars, for its transfer and its assembly.
            self.task = f"Fetching {repository} {options.get('desc', name)}"
            super().__init__(file=io.StringIO(), **counts)

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            total = int(self.total) if self.total else None
            progress(Progress(self.task, int(self.n), total, "bytes"))

    try:
        return Path(hf_hub_download(repository, name, revision=commit, tqdm_class=Relay))
    except Exception as error:  # The hub's client lets its HTTP library's own errors through.
        raise ModelError(
            f"Cannot download {name} of {repository} from Hugging Face: {explain(error)} "
            "On a machine that is offline, name a folder that holds the models, with --models or "
            "TGIR_MODELS."
        ) from error


def verify(path: Path, sha256: str) -> None:
    """Raise ModelError unless the file has this SHA-256.

    Weights take seconds to hash. So a file that passes gets a receipt in the cache, and is not read
    again for as long as it stays untouched.
    """
    stat = path.stat()
    identity = (path, sha256, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    receipt = hashlib.sha256(repr(identity).encode()).hexdigest()
    with suppress(OSError):
        if (_receipts() / receipt).exists():
            return
    logger.debug("Verifying %s", path)
    if sha256_of(path) != sha256:
        raise ModelError(
            f"{path} is damaged or holds another model: its SHA-256 is not {sha256}. "
            "Delete it and fetch it again."
        )
    with suppress(OSError):  # With a read-only cache, the file is hashed again next time.
        _receipts().mkdir(parents=True, exist_ok=True)
        (_receipts() / receipt).touch()


def _receipts() -> Path:
    return Path(constants.HF_ASSETS_CACHE, "tgir", "default", "verified")


def sha256_of(path: Path) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
