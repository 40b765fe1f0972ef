"""faiss, imported when it is first needed: most searches of a small index do without it."""

from typing import Any


def __getattr__(name: str) -> Any:
    import faiss

    return getattr(faiss, name)
