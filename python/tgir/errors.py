"""The errors that a user can cause. Each message names the cause and the remedy."""

from pydantic import ValidationError


class Error(Exception):
    """Base of every error that tgir raises on purpose."""


class InputError(Error, ValueError):
    """An argument, recipe, catalogue or data set that cannot be used as given."""


class ImageError(Error):
    """A picture that cannot be read."""


class ModelError(Error):
    """A model that cannot be found, verified, exported or run."""


class StoreError(Error):
    """An index that cannot be created, opened or written."""


def explain(error: Exception) -> str:
    """One line on why a library call failed, to go inside one of our messages."""
    if isinstance(error, ValidationError):
        return "; ".join(
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
            for fault in error.errors()
        )
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error).strip().partition("\n")[0] or type(error).__name__
