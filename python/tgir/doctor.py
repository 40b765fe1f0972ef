"""Finds out what this installation has, and what is wrong with it."""

import importlib.metadata
import platform
import sqlite3
from dataclasses import dataclass, field

from tgir import ops
from tgir.describe.lettering import OPENCV, RAPIDOCR
from tgir.errors import DeviceError, Error, NoGpuError, StoreError
from tgir.ops.cuda.driver import Driver
from tgir.ops.cuda.libraries import extension
from tgir.pictures.decoding.libraries import DECODERS
from tgir.runtimes import select_runtime
from tgir.runtimes.cache import cache_folder
from tgir.runtimes.device import Cpu
from tgir.runtimes.onnx_session import onnxruntime, package_clash
from tgir.settings import usable_cores
from tgir.store.formats import require_sqlite

LIBRARIES = ("tgir", "onnxruntime", "cupy", "tensorrt", "faiss", "nvidia-cublas", "nvidia-cudnn")


@dataclass
class Diagnosis:
    """What `diagnose` found out about this machine and installation.

    Attributes:
        system: The operating system, the processor's architecture and Python's version.
        threads: How many cores tgir may use.
        simd: The instruction set that the CPU kernels use.
        libraries: The names and versions of tgir and of the packages that run networks and
            searches.
        sqlite: SQLite's version.
        cuda_kernels: The compute capabilities that the CUDA kernels were built for, or why they
            cannot be loaded.
        driver: The CUDA version that NVIDIA's driver supports, or why it cannot be loaded.
        gpus: Each GPU's name, compute capability and memory.
        runner: The runtime that the networks would run on, or "none" if none works.
        engines: The folder that caches GPU engines and int8 weights.
        problems: A message for each fault, with its cause and its remedy. Having no GPU is a fault
            only if one was asked for.
    """

    system: str
    threads: int
    simd: str
    libraries: list[str]
    sqlite: str = field(default_factory=lambda: sqlite3.sqlite_version)
    cuda_kernels: str = ""
    driver: str = ""
    gpus: list[str] = field(default_factory=list)
    runner: str = "none"
    engines: str = field(default_factory=lambda: str(cache_folder()))
    problems: list[str] = field(default_factory=list)


def diagnose(device: str = "auto") -> Diagnosis:
    """Check the machine, the libraries, the picture decoders and the networks' runtime.

    Args:
        device: The device whose runtime is tried: "auto", "cpu", "cuda" or "cuda:N".

    Returns:
        The findings. A fault is listed in their `problems`, and is not raised.
    """
    libraries = {
        f"{package.name} {package.version}"
        for package in importlib.metadata.distributions()
        if (package.name or "").lower().replace("_", "-").startswith(LIBRARIES)
    }
    found = Diagnosis(
        system=f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        threads=usable_cores(),
        simd=ops.simd_path(),
        libraries=sorted(libraries),
    )
    try:
        require_sqlite()
    except StoreError as error:
        found.problems.append(str(error))
    found.problems += ops.simd_faults()
    if clash := package_clash():
        found.problems.append(clash)
    try:
        found.cuda_kernels = f"built for compute capabilities {extension().BUILT_FOR}"
    except DeviceError as error:
        found.cuda_kernels = str(error)

    try:
        driver = Driver()
        found.driver = "for CUDA {}.{}".format(*driver.cuda_version())
        found.gpus = [
            "{}: compute capability {}.{}, {:.0f} GiB".format(g, *g.capability, g.memory / 2**30)
            for g in driver.gpus()
        ]
    except DeviceError as error:
        found.driver, has_gpu = str(error), not isinstance(error, NoGpuError)
    else:
        has_gpu = True

    # A GPU that `auto` would pass over is a problem, so it is asked for by name.
    for choice in ("cuda", "cpu") if device == "auto" and has_gpu else (device,):
        try:
            runtime = select_runtime(choice)
            if isinstance(runtime.device, Cpu):
                onnxruntime()
        except Error as error:
            found.problems.append(str(error))
        else:
            found.runner = runtime.name
            break

    found.problems += filter(None, (decoder.problem() for decoder in DECODERS))
    if ocr_problem := OPENCV.problem() or RAPIDOCR.problem():
        found.problems.append(ocr_problem)
    return found
