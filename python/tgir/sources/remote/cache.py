"""A cache on disk of manifests and objects' headers, so that unchanged ones are not fetched again.

Losing it costs only time, so no fault of the disk is an error.
"""

import gzip
import hashlib
import json
import uuid
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from tgir.settings import setting


def recall(key: str) -> Any:
    """Return the JSON value that was cached under a key, or None if there is no sound one."""
    try:
        return json.loads(gzip.decompress(_path(key).read_bytes()))
    except (OSError, ValueError, EOFError, RuntimeError, zlib.error):
        return None


def keep(key: str, value: object) -> None:
    """Cache a JSON value under a key, in a folder that only this user can read."""
    with suppress(OSError, RuntimeError):  # RuntimeError means that there is no home folder.
        path = _path(key)
        for folder in (path.parent.parent, path.parent):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            draft.write_bytes(gzip.compress(json.dumps(value).encode(), 1))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _path(key: str) -> Path:
    name = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
    return Path(setting("remote_cache")).expanduser() / name[:2] / name
