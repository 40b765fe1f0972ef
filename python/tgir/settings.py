"""The settings that say how tgir uses a machine. None of them is stored in an index."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

from tgir.errors import InputError
from tgir.thread_pools import limit_blas_and_openmp

MOST_THREADS = 4096
_CHOICES = {"cpu_precision": ("int8", "float32"), "runner": ("", "tensorrt", "onnxruntime-gpu")}


def _cores() -> int:
    """Count the cores that this process may use, within its CPU affinity and container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _cpu_quota(Path("/")))


@cache
def _cpu_quota(root: Path) -> int:
    """Return the tightest CPU quota of this process's control groups, in cores and rounded up.

    Both versions of cgroups are read, from the file system at `root`. With no quota, the result is
    `MOST_THREADS`.
    """
    quotas, mount = [MOST_THREADS], root / "sys/fs/cgroup"
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            for group in (own := Path(path.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):  # The controller or the limit may be absent.
                    texts = ((mount / controllers / group / name).read_text() for name in files)
                    quota, period = map(int, " ".join(texts).split())
                    if quota > 0:
                        quotas.append(math.ceil(quota / period))
    return min(quotas)


def cache_folder(name: str) -> str:
    """Return the path of the folder `name` in tgir's part of the user's cache.

    Without XDG_CACHE_HOME the path starts with "~", which the process that uses it must expand.
    """
    return str(Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "tgir", name))


def _setting_field(name: str, default: Any) -> Any:
    """Declare a field that defaults to the environment variable TGIR_<NAME>, or else to `default`.

    `default` is either a value or a function that returns it.
    """
    return field(default_factory=partial(_from_variable, name, default))


def _from_variable(name: str, default: Any) -> Any:
    """Read and check one setting from the environment, or return its default if it is unset."""
    default = default() if callable(default) else default
    variable = f"TGIR_{name.upper()}"
    if not (text := os.environ.get(variable, "").strip()):
        return default
    try:
        value = type(default)(text.lower() if name in _CHOICES else text)
    except ValueError:
        value = text
    return _checked(name, value, type(default), variable)


def _checked(name: str, value: Any, kind: type, spelling: str) -> Any:
    """Return a setting's value if it is valid, or raise an InputError that calls it `spelling`."""
    if kind is str:
        is_valid = value in _CHOICES[name] if name in _CHOICES else isinstance(value, str | Path)
        wanted = " or ".join(filter(None, _CHOICES.get(name, ["text"])))
    elif name in ("threads", "connections", "object_reads"):
        is_valid = isinstance(value, int) and 1 <= value <= MOST_THREADS
        wanted = f"a number from 1 to {MOST_THREADS}"
    else:
        least = math.ulp(0) if name in ("max_megapixels", "timeout_seconds") else 0
        is_valid = isinstance(value, int if kind is int else int | float) and value >= least
        wanted = "a number over 0" if least else "a number from 0 up"
    if not is_valid:
        raise InputError(f"{spelling} is {str(value)!r:.80}. Use {wanted}.")
    return value


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How tgir uses a machine: its cores, memory, caches and network.

    Pass one to `Index.open` or `Index.create`, or use `applied` around calls that have no index. A
    setting that is left out is read from its environment variable, such as TGIR_THREADS, and has
    its default if that is unset.

    Raises:
        InputError: A value, or the variable that stands in for it, is invalid.

    Example:
        >>> Settings(threads=4, max_megapixels=600).threads
        4
    """

    threads: int = _setting_field("threads", _cores)
    """How many cores to keep busy. The default is all that the process may use."""
    max_megapixels: float = _setting_field("max_megapixels", 400.0)
    """The size of the largest picture that is decoded. Larger ones are refused."""
    cpu_precision: str = _setting_field("cpu_precision", "int8")
    """The precision of the built-in networks on the CPU: "int8" or "float32"."""
    runner: str = _setting_field("runner", "")
    """The GPU runner, "tensorrt" or "onnxruntime-gpu". The default is the first that works."""
    engines: str = _setting_field("engines", partial(cache_folder, "engines"))
    """The folder for TensorRT's engines, and for the CPU's int8 weights."""
    simd: str = _setting_field("simd", "")
    """The instruction set that the CPU kernels use. The default is the best that the CPU has."""

    connections: int = _setting_field("connections", 4)
    """How many requests one web server gets at once."""
    requests_per_minute: float = _setting_field("requests_per_minute", 0.0)
    """The highest rate for one web server. With 0, tgir slows down only when it is refused."""
    timeout_seconds: float = _setting_field("timeout_seconds", 30.0)
    """For how long a web server may be silent."""
    private_hosts: str = _setting_field("private_hosts", "")
    """Hosts with private addresses that even a public manifest may name, with commas between."""
    max_documents: int = _setting_field("max_documents", 100_000)
    """The most manifests and pages that are read of one IIIF collection."""
    object_reads: int = _setting_field("object_reads", 16)
    """How many objects a process reads at once from an object store."""
    remote_cache: str = _setting_field("remote_cache", partial(cache_folder, "remote"))
    """The folder for IIIF documents and objects' headers, which spares fetching them again."""

    commit_seconds: float = _setting_field("commit_seconds", 20.0)
    """The time between commits while indexing."""
    small_gallery: int = _setting_field("small_gallery", 300)
    """In an index of fewer pictures, all derived data is fitted afresh after any change."""
    approximate_from: int = _setting_field("approximate_from", 50_000)
    """The number of pictures from which compressed vectors shortlist the candidates.

    A search whose filter passes under a fifth of the pictures stays exact.
    """
    candidates: int = _setting_field("candidates", 500)
    """How many shortlisted pictures are scored exactly. Each hit asked for adds a hundredth."""
    local_diffusion_from: int = _setting_field("local_diffusion_from", 10_000)
    """The number of pictures from which diffusion keeps to the query's neighbourhood."""
    gpu_graph_from: int = _setting_field("gpu_graph_from", 10_000)
    """The number of pictures from which a GPU builds the k-NN graph. Fewer take a CPU seconds."""
    checked_bytes: int = _setting_field("checked_bytes", 1 << 30)
    """An index of up to this size has all its vectors checked when it is first searched."""

    def __post_init__(self) -> None:
        for each in fields(self):
            _checked(each.name, getattr(self, each.name), cast("type", each.type), each.name)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Apply these settings to all that this thread or task asks of tgir inside a `with` block.

        This is for calls that have no index, such as `read_picture` or a kernel. NumPy's BLAS is
        held to `threads` meanwhile.
        """
        token = _applied.set(self)
        try:
            with limit_blas_and_openmp("numpy", self.threads):
                yield
        finally:
            _applied.reset(token)


_applied: ContextVar[Settings | None] = ContextVar("tgir settings", default=None)
_DEFAULTS: dict[str, Any] = {each.name: each.default_factory for each in fields(Settings)}


def applied_settings() -> Settings | None:
    """Return the settings of the innermost `Settings.applied` block, or None outside any."""
    return _applied.get()


def current_settings() -> Settings:
    """Return the settings that are applied, or else new ones that are read from the environment."""
    return _applied.get() or Settings()


def setting(name: str) -> Any:
    """Return the current value of the named field of `Settings`.

    This reads at most one environment variable, so unlike `current_settings` it is fast enough for
    every call of a kernel.
    """
    return getattr(applied, name) if (applied := _applied.get()) else _DEFAULTS[name]()


def usable_cores() -> int:
    """Return how many threads to keep busy, which is the current value of the setting `threads`."""
    return int(setting("threads"))
