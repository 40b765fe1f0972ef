"""The hardware, and the memory that this process takes of it."""

import platform
import re
import threading
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Self

import tgir
from tgir.settings import setting, usable_cores
from tgir_bench.timing import Row

SAMPLE_SECONDS = 0.02


def _psutil() -> ModuleType:
    try:
        import psutil
    except ModuleNotFoundError as error:
        raise tgir.Error(
            "Measuring needs psutil. In tgir's checkout, run: pip install '.[bench]'. "
            "To go without the baselines, run: pip install psutil"
        ) from error
    return psutil


def machine() -> Row:
    """Describe the system, the hardware and the package versions that a run is measured on."""
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    packages = {each.name.lower(): each.version for each in metadata.distributions()}
    shown = ("tgir", "onnxruntime", "onnxruntime-gpu", "faiss-cpu", "torch")
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": named[1] if named else platform.processor(),
        "threads": usable_cores(),
        "simd": tgir.ops.simd_path(),
        "cpu_precision": setting("cpu_precision"),
        "memory": f"{_psutil().virtual_memory().total / 1e9:.0f} GB",
        "packages": ", ".join(f"{name} {packages[name]}" for name in shown if name in packages),
    }


class PeakMemory:
    """A context manager that samples this process's private memory, and keeps the peak.

    Private memory is resident memory less mapped files, which the system can drop.

    Attributes:
        gigabytes: The highest sample so far.
    """

    def __init__(self) -> None:
        self.gigabytes, self._done = 0.0, threading.Event()
        self._process = _psutil().Process()
        self._sampler = threading.Thread(target=self._sample, daemon=True)

    def __enter__(self) -> Self:
        self._sampler.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._sampler.join()

    def _sample(self) -> None:
        is_done = False
        while not is_done:
            is_done, memory = self._done.wait(SAMPLE_SECONDS), self._process.memory_info()
            self.gigabytes = max(self.gigabytes, (memory.rss - getattr(memory, "shared", 0)) / 1e9)
