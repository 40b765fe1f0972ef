"""Importing what the GPU path needs, and turning its failures into our errors."""

import importlib
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tgir.errors import DeviceError, DeviceMemoryError, explain
from tgir.settings import cache_folder

CACHE_VARIABLE = "CUPY_CACHE_DIR"
INSTALL_EXTRA = "In tgir's checkout, run: pip install '.[gpu]'."
REBUILD = (
    "Install the CUDA toolkit, check that nvcc runs, and in tgir's checkout run: "
    "pip install --force-reinstall --no-deps ."
)
LONGEST_CAUSE = 400
# These are the wordings of CUDA, cuBLAS, cuDNN, TensorRT and ONNX Runtime.
OUT_OF_MEMORY = re.compile(
    r"out ?of ?memory|failed to allocate|alloc(ation)?_failed|MemoryAllocation", re.IGNORECASE
)


def required(module: str, title: str, remedy: str) -> Any:
    """Import a module, or raise a DeviceError that names it by `title` and says what to do."""
    try:
        return importlib.import_module(module)
    except Exception as error:  # A half-installed library may raise anything.
        if isinstance(error, ModuleNotFoundError) and error.name == module:
            raise DeviceError(f"{title} is not installed. {remedy}") from error
        raise _kernel_cache_failure(error) or DeviceError(
            f"{title} does not load ({_cause_of(error)}). {remedy}"
        ) from error


def cupy() -> Any:
    """Import CuPy, with its cache of compiled kernels in tgir's cache folder.

    CuPy creates that cache as it is imported. Its own choice is under the home folder, which a
    service often cannot write.
    """
    if "cupy" not in sys.modules and not os.environ.get(CACHE_VARIABLE):
        os.environ[CACHE_VARIABLE] = str(Path(cache_folder("cupy")).expanduser())
    return required("cupy", "CuPy", INSTALL_EXTRA)


def extension() -> Any:
    """Import tgir's compiled CUDA kernels, or raise a DeviceError that says how to build them."""
    return required("tgir._cuda", "tgir's module of CUDA kernels", REBUILD)


def failure(doing: str, cause: str) -> DeviceError:
    """Make the error for a GPU library's message, `cause`, with the remedy that fits it.

    The result is a `DeviceMemoryError` if the GPU ran out of memory. `doing` names the task.
    """
    if OUT_OF_MEMORY.search(cause):
        return DeviceMemoryError(
            f"The GPU ran out of memory while {doing}. Stop other programs that use it, or choose "
            "another device."
        )
    remedy = REBUILD if "no kernel image" in cause else "Run `tgir doctor`."
    return DeviceError(f"The GPU failed while {doing}: {cause.rstrip('.')}. {remedy}")


@contextmanager
def gpu_failures(doing: str) -> Iterator[None]:
    """Turn CuPy's errors into DeviceError.

    CuPy loads cuBLAS and the like on first use, and compiles and saves its own kernels then too. So
    a missing library or an unwritable cache may also show up here.
    """
    cuda = cupy().cuda
    cupys_own = cuda.memory.OutOfMemoryError, cuda.compiler.CompileException
    try:
        yield
    except (RuntimeError, ImportError, OSError, *cupys_own) as error:
        raise _kernel_cache_failure(error) or failure(doing, _cause_of(error)) from error


def _original(error: BaseException) -> BaseException:
    """Follow `raise ... from` to its start. CuPy wraps any failure to load in a page of advice."""
    return _original(error.__cause__) if error.__cause__ else error


def _cause_of(error: Exception) -> str:
    """Say in one line what first went wrong, without the rules that libraries draw around it."""
    original = _original(error)
    words = [word for word in str(original).split() if not re.fullmatch(r"[=*-]{4,}", word)]
    return textwrap.shorten(" ".join(words), LONGEST_CAUSE) or type(original).__name__


def _kernel_cache_failure(error: Exception) -> DeviceError | None:
    """Give the error for a failure on CuPy's cache folder, a file in it or a folder above it."""
    original, folder = _original(error), os.environ.get(CACHE_VARIABLE)
    if not (folder and isinstance(original, OSError) and isinstance(original.filename, str)):
        return None
    cache, refused = Path(folder).absolute(), Path(original.filename).absolute()
    if not (refused.is_relative_to(cache) or cache.is_relative_to(refused)):
        return None
    return DeviceError(
        f"CuPy cannot keep its compiled kernels in {folder}: {explain(original)}. "
        f"Set {CACHE_VARIABLE} to a folder that can be written."
    )
