"""The folder in which costly fixtures are kept for later test runs."""

import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs
from filelock import FileLock


def cache_folder(name, *facts):
    """Return the path of a kept thing. Another path is given whenever any of `facts` differs."""
    root = Path(os.environ.get("TGIR_TEST_CACHE") or platformdirs.user_cache_dir("tgir-tests"))
    root.mkdir(parents=True, exist_ok=True)
    return root.resolve() / f"{name}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:12]}"


def made_once(folder, fill):
    """Return `folder`, having called `fill` on it unless another process has already done so.

    The folder appears whole or not at all, so a run that is interrupted spoils no later one.
    """
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as drafts:
                (draft := Path(drafts, folder.name)).mkdir()
                fill(draft)
                draft.rename(folder)
    return folder
