"""Builds tgir._cuda from the real kernels and bindings, with host threads in place of a GPU."""

import hashlib
import importlib.util
import os
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pybind11

ROOT = Path(__file__).resolve().parents[3]
SHIM = ROOT / "tests" / "gpu" / "shim"
COMPILER = os.environ.get("CXX", "c++")


def build(sanitizer=None, sources=ROOT / "csrc"):
    """The module's file. Objects are kept under build/, by a checksum of what they depend on."""
    headers = [*sorted(sources.glob("*/*h")), *sorted(SHIM.glob("*/*h"))]
    flags = ["-std=c++20", "-fPIC", "-fvisibility=hidden", "-pthread", "-Wno-unknown-pragmas"]
    checked = [f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", "-g1"] if sanitizer else []
    binding = [
        f"-I{pybind11.get_include()}",
        f"-I{sysconfig.get_path('include')}",
        '-DTGIR_CUDA_TARGETS="none"',
    ]

    def made(suffix, arguments, inputs):
        digest = hashlib.sha256(repr(arguments).replace(str(sources), "").encode())
        for path in inputs:
            digest.update(path.read_bytes())
        out = ROOT / "build" / "shim" / f"{digest.hexdigest()[:20]}{suffix}"
        if not out.exists():
            out.parent.mkdir(parents=True, exist_ok=True)
            draft = out.with_name(f"{os.getpid()}-{out.name}")
            subprocess.run([COMPILER, *flags, *map(str, arguments), "-o", draft], check=True)
            draft.replace(out)
        return out

    def compiled(source):
        is_kernel = source.suffix == ".cu"
        own = ["-O1", *checked] if is_kernel else binding
        used = [path for path in headers if is_kernel or path.suffix == ".h"]
        return made(
            ".o", [*own, f"-I{SHIM}", f"-I{sources}", "-xc++", "-c", source], [source, *used]
        )

    units = [sources / "bindings" / "cuda_module.cpp", *sorted(sources.glob("cuda/*.cu"))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compiled, units))
    return made(".so", ["-shared", *checked, *objects], [])


@cache
def module():
    """TGIR_SHIM names a build with a sanitizer, whose library the process must have preloaded."""
    spec = importlib.util.spec_from_file_location("_cuda", os.environ.get("TGIR_SHIM") or build())
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded
