"""The errors that a user can cause. Each message names the cause and the remedy."""


class Error(Exception):
    """The base class of every error that tgir raises on purpose."""


class InputError(Error, ValueError):
    """An argument, recipe, catalogue or data set that cannot be used as given."""


class MassRemovalError(InputError):
    """A run that would strip or remove a large share of the records. It has changed nothing."""


class ImageError(Error):
    """A picture that cannot be read."""


class TooLargeError(ImageError):
    """A picture with more pixels than the limit."""


class ModelError(Error):
    """A model that cannot be found, verified, exported or run."""


class NonFiniteError(ModelError):
    """A network whose output holds NaN or infinity."""


class DeviceError(Error):
    """A GPU, its driver or one of its libraries is missing or has failed."""


class NoGpuError(DeviceError):
    """The machine shows no GPU at all."""


class DeviceMemoryError(DeviceError):
    """The GPU is out of memory."""


class StoreError(Error):
    """An index that cannot be created, opened or written."""


def explain(error: Exception) -> str:
    """Return one line that says why a library call failed, to quote in one of tgir's messages."""
    # pydantic lists each fault with its field. It is not imported, as the kernels run without it.
    if callable(faults := getattr(error, "errors", None)):
        return "; ".join(
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
            for fault in faults()
        )
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error).strip().partition("\n")[0] or type(error).__name__
