"""How tgir uses a machine. None of it is stored in an index."""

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
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _cpu_quota(Path("/")))


@cache
def _cpu_quota(root: Path) -> int:
    """In cores, rounded up: the tightest of this process's control groups, in version 1 or 2."""
    quotas, mount = [MOST_THREADS], root / "sys/fs/cgroup"
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            for group in (own := Path(path.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):  # no such controller here, or no limit
                    texts = ((mount / controllers / group / name).read_text() for name in files)
                    quota, period = map(int, " ".join(texts).split())
                    quotas += [math.ceil(quota / period)] * (quota > 0)
    return min(quotas)


def _cache(name: str) -> str:
    return str(Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "tgir", name))


def _given(name: str, usual: Any) -> Any:
    """A field that is read from the variable TGIR_NAME. `usual` is its default, or gives that."""
    return field(default_factory=partial(_from_variable, name, usual))


def _from_variable(name: str, usual: Any) -> Any:
    default = usual() if callable(usual) else usual
    if not (text := os.environ.get(variable := f"TGIR_{name.upper()}", "").strip()):
        return default
    try:
        value = type(default)(text.lower() if name in _CHOICES else text)
    except ValueError:
        value = text
    return _checked(name, value, type(default), variable)


def _checked(name: str, value: Any, kind: type, spelling: str) -> Any:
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
    """Give one to `Index.open`. What is left out comes from a variable, such as TGIR_THREADS."""

    threads: int = _given("threads", _cores)
    """How many cores to keep busy."""
    max_megapixels: float = _given("max_megapixels", 400.0)
    """Larger pictures are refused."""
    cpu_precision: str = _given("cpu_precision", "int8")
    """Of the built-in networks on the CPU: "int8" or "float32"."""
    runner: str = _given("runner", "")
    """On a GPU, "tensorrt" or "onnxruntime-gpu". By default, the first that works."""
    engines: str = _given("engines", partial(_cache, "engines"))
    """The folder for TensorRT's engines, and for the CPU's int8 weights."""
    simd: str = _given("simd", "")
    """The CPU kernels' code path. By default, the best."""

    connections: int = _given("connections", 4)
    """How many requests one web server gets at once."""
    requests_per_minute: float = _given("requests_per_minute", 0.0)
    """The highest rate for one web server. With 0, tgir slows down only when it is refused."""
    timeout_seconds: float = _given("timeout_seconds", 30.0)
    """For how long a web server may be silent."""
    private_hosts: str = _given("private_hosts", "")
    """Hosts with private addresses that even a public manifest may name, with commas between."""
    max_documents: int = _given("max_documents", 100_000)
    """The most manifests and pages that are read of one IIIF collection."""
    object_reads: int = _given("object_reads", 16)
    """How many objects a process reads at once from an object store."""
    remote_cache: str = _given("remote_cache", partial(_cache, "remote"))
    """The folder for IIIF documents and objects' headers, which spares fetching them again."""

    commit_seconds: float = _given("commit_seconds", 20.0)
    """How often indexing commits."""
    small_gallery: int = _given("small_gallery", 300)
    """With fewer pictures, everything is fitted afresh after any change."""
    approximate_from: int = _given("approximate_from", 50_000)
    """From so many pictures, codes pick the candidates, unless a filter passes under a fifth."""
    candidates: int = _given("candidates", 1000)
    """How many of those are scored exactly, and a hundredth more for each hit."""
    local_diffusion_from: int = _given("local_diffusion_from", 10_000)
    """From so many pictures, diffusion keeps to the query's neighbourhood."""
    gpu_graph_from: int = _given("gpu_graph_from", 10_000)
    """From so many pictures, a GPU builds the k-NN graph. Fewer take the CPU only seconds."""
    checked_bytes: int = _given("checked_bytes", 1 << 30)
    """An index of up to this size has all its vectors checked when it is first searched."""

    def __post_init__(self) -> None:
        for each in fields(self):
            _checked(each.name, getattr(self, each.name), cast("type", each.type), each.name)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """For all that this thread or task asks of tgir inside the block, such as a kernel."""
        token = _applied.set(self)
        try:
            with limit_blas_and_openmp("numpy", self.threads):
                yield
        finally:
            _applied.reset(token)


_applied: ContextVar[Settings | None] = ContextVar("tgir settings", default=None)
_DEFAULTS: dict[str, Any] = {each.name: each.default_factory for each in fields(Settings)}


def applied_settings() -> Settings | None:
    """Those of the innermost `Settings.applied`."""
    return _applied.get()


def current_settings() -> Settings:
    """Those that are applied, or else the environment's."""
    return _applied.get() or Settings()


def setting(name: str) -> Any:
    """One of the current settings. For a kernel, reading them all would take too long."""
    return getattr(applied, name) if (applied := _applied.get()) else _DEFAULTS[name]()


def usable_cores() -> int:
    """How many threads to keep busy."""
    return int(setting("threads"))
