"""The kernels under nvcc, and on the host under the sanitizers."""

import os
import re
import shutil
import subprocess

import pytest

from support import sanitizers
from support.gpu import shim

KERNEL_TESTS = shim.ROOT / "tests" / "gpu" / "hardware" / "test_kernels.py"
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


def sanitized(sanitizer, selection="", sources=shim.ROOT / "csrc"):
    settings = {"TGIR_SHIM": shim.build(sanitizer, sources), "TGIR_TEST_GPU": "simulated"}
    arguments = "-m", "pytest", "-xqs", "-pno:cacheprovider", "-pno:hypothesispytest"
    chosen = f"--confcutdir={KERNEL_TESTS.parents[1]}", KERNEL_TESTS, "-k", selection
    return sanitizers.run_python(sanitizer, settings, *arguments, *chosen)


@pytest.mark.parametrize("sanitizer", sanitizers.LIBRARIES)
def test_the_kernels_are_clean(sanitizer):
    result = sanitized(sanitizer)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("sanitizer", "right", "wrong", "report"),
    [
        (
            "address,undefined",
            "at < cells; at += kThreads) {\n    out",
            "at <= cells; at += kThreads) {\n    out",
            "heap-buffer-overflow",
        ),
        ("thread", "__syncthreads();", "", "data race"),
    ],
    ids=["overrun", "missing-barrier"],
)
def test_a_planted_fault_is_caught(sanitizer, right, wrong, report, tmp_path):
    sources = shutil.copytree(shim.ROOT / "csrc", tmp_path / "csrc")
    kernel = sources / "cuda" / "resample.cu"
    assert kernel.read_text().count(right) == 1
    kernel.write_text(kernel.read_text().replace(right, wrong))
    assert report in sanitized(sanitizer, "blurred", sources).stderr


@needs_nvcc
def test_the_module_is_built_for_the_gpus_asked_for_and_imports_with_no_driver():
    from tgir import _cuda

    offered = subprocess.check_output(["nvcc", "--list-gpu-arch"], text=True).split()
    usual = [n for n in ("75", "80", "90", "100", "120") if f"compute_{n}" in offered]
    asked = os.environ.get("CUDAARCHS", "").replace("-real", "").split(";")
    assert _cuda.BUILT_FOR.split() in (usual, asked)  # it may be older than the variable


@needs_nvcc
def test_the_wide_kernels_load_16_bytes_at_a_time(tmp_path):
    ptx = ""
    for name in ("pool", "pool_masks", "diffuse"):
        source, out = shim.ROOT / "csrc" / "cuda" / f"{name}.cu", tmp_path / f"{name}.ptx"
        options = ["-std=c++17", "-arch=sm_75", f"-I{source.parents[1]}", "-Werror=all-warnings"]
        subprocess.run(["nvcc", *options, "--ptx", source, "-o", out], check=True)
        ptx += out.read_text()
    kernels = re.split(r"\.entry ", ptx)[1:]
    wide = [k for k in kernels if re.match(r"\w*(Li[48]E|4step)", k)]
    assert len(wide) == 7
    assert all("ld.global.nc.v4" in kernel for kernel in wide)
