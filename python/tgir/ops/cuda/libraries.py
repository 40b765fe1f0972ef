"""Importing what the GPU path needs, and turning its failures into our errors."""

import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tgir.errors import DeviceError, DeviceMemoryError, explain

INSTALL_EXTRA = "In tgir's checkout, run: pip install '.[gpu]'."
REBUILD = (
    "Install the CUDA toolkit, check that nvcc runs, and in tgir's checkout run: "
    "pip install --force-reinstall --no-deps ."
)
# How CUDA, cuBLAS, cuDNN, TensorRT and ONNX Runtime say it.
OUT_OF_MEMORY = re.compile(
    r"out ?of ?memory|failed to allocate|alloc(ation)?_failed|MemoryAllocation", re.IGNORECASE
)


def required(module: str, title: str, remedy: str) -> Any:
    try:
        return importlib.import_module(module)
    except Exception as error:  # a half-installed library may raise anything
        absent = isinstance(error, ModuleNotFoundError) and error.name == module
        fault = "is not installed" if absent else f"does not load ({explain(error)})"
        raise DeviceError(f"{title} {fault}. {remedy}") from error


def cupy() -> Any:
    return required("cupy", "CuPy", INSTALL_EXTRA)


def extension() -> Any:
    return required("tgir._cuda", "tgir's module of CUDA kernels", REBUILD)


def failure(doing: str, cause: str) -> DeviceError:
    """The error for a GPU library's complaint."""
    if OUT_OF_MEMORY.search(cause):
        return DeviceMemoryError(
            f"The GPU ran out of memory while {doing}. Stop other programs that use it, or choose "
            "another device."
        )
    remedy = REBUILD if "no kernel image" in cause else "Run `tgir doctor`."
    return DeviceError(f"The GPU failed while {doing}: {cause.rstrip('.')}. {remedy}")


@contextmanager
def gpu_failures(doing: str) -> Iterator[None]:
    """CuPy loads cuBLAS and the like on first use, so a missing one also shows up here."""
    try:
        yield
    except (RuntimeError, ImportError, cupy().cuda.memory.OutOfMemoryError) as error:
        raise failure(doing, explain(error)) from error
