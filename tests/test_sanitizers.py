"""The CPU kernels and their bindings, under AddressSanitizer and UndefinedBehaviorSanitizer."""

import subprocess
import sys
from pathlib import Path

import pytest

import tgir
from support import sanitizers

pytestmark = pytest.mark.full

ROOT = Path(__file__).resolve().parents[1]

LOAD = """
import importlib.util, sys, tgir
spec = importlib.util.spec_from_file_location("tgir._native", sys.argv[1])
tgir._native = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(tgir._native)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    sanitizers.library("libasan.so")
    target, objects = tmp_path_factory.mktemp("sanitized"), ROOT / "build" / "sanitized"
    defines = "TGIR_SANITIZE=ON", "TGIR_CUDA=OFF"
    subprocess.run(
        [
            *(sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"),
            *(f"--config-settings=cmake.define.{define}" for define in defines),
            *("--config-settings=cmake.build-type=None", f"--config-settings=build-dir={objects}"),
            *("--target", target, ROOT),
        ],
        check=True,
    )
    (module,) = target.glob("tgir/_native*.so")
    return lambda script, *more: sanitizers.run_python(
        "address,undefined", {}, "-c", LOAD + script, module, *more
    )


def test_the_kernels_tests_pass(run):
    script = "import pytest; sys.exit(pytest.main(sys.argv[2:]))"
    folder = ROOT / "tests" / "ops"
    # GCC 12's sanitizer can leave its allocator locked in a child that is forked among threads.
    options = "-xqs", "-pno:cacheprovider", "-k", "not forked_child", f"--confcutdir={folder}"
    result = run(script, *options, folder)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]


def test_a_read_past_the_end_would_be_caught(run):
    script = """
import numpy
maps = numpy.lib.stride_tricks.as_strided(numpy.ones(1000, "f4"), (1, 1100, 1, 1), (4, 4, 4, 4))
tgir.ops.pool(maps, "sum")
"""
    assert "ERROR: AddressSanitizer" in run(script).stderr


@pytest.mark.skipif("avx2" not in tgir.ops.simd_paths(), reason="needs an x86 processor with AVX2")
def test_the_amx_kernel_is_right_on_a_model_of_its_instructions(tmp_path):
    sanitizers.library("libasan.so")
    options = "-std=c++20", "-mavx2", "-mfma", "-mf16c", "-fsanitize=address", f"-I{ROOT / 'csrc'}"
    program, source = tmp_path / "amx", ROOT / "tests/support/amx_model.cpp"
    subprocess.run(["c++", *options, source, "-o", program], check=True)
    assert subprocess.run([program], env={"ASAN_OPTIONS": "detect_leaks=0"}).returncode == 0
