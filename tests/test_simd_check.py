"""The check of SIMD paths finds a fault in any kernel, and `tgir doctor` shows what it finds."""

import json
import subprocess
from pathlib import Path

import pytest

from tgir import _native, ops
from tgir.ops import native

ROOT = Path(__file__).resolve().parents[1]
BLAMED = (
    "none reduce sum_positive_channels walk match_patches city_block match_cells match_mutually "
    "coherence verify verify products best_by_planes normalise quantise linear linear attend "
    "mix_rows correlate"
)


def test_a_fault_planted_in_any_kernel_is_found(tmp_path):
    kernels = "simd_check", "simd/path", "mutual", "parallel"
    sources = "tests/support/wrong_paths.cpp", *(f"csrc/cpu/{name}.cpp" for name in kernels)
    program, options = tmp_path / "wrong-paths", ("-std=c++20", "-Icsrc", "-DTGIR_PATH=portable")
    subprocess.run(["c++", *options, *sources, "-o", program], cwd=ROOT, check=True)
    assert subprocess.check_output([program], text=True).split() == BLAMED.split()


@pytest.mark.skipif(len(ops.simd_paths()) < 2, reason="needs a processor with a SIMD path")
def test_doctor_shows_a_wrong_path_and_the_one_in_its_place(command, monkeypatch):
    best, second, *_ = ops.simd_paths()
    monkeypatch.delenv("TGIR_SIMD", raising=False)
    monkeypatch.setattr(_native, "disagreeing_kernel", {best: "linear"}.get)
    for cached in ("_best_path", "_fault_of"):  # so that no verdict is kept, before or after
        monkeypatch.setattr(native, cached, getattr(native, cached).__wrapped__)
    result = command("doctor", "--device", "cpu", "--json")
    assert json.loads(result.out)["simd"] == second
    assert f"The SIMD path {best!r} is not used" in result.err


def test_doctor_counts_a_wrong_path_as_a_problem(command, monkeypatch):
    monkeypatch.setattr("tgir.ops.simd_faults", lambda: ["The SIMD path 'amx' is not used."])
    result = command("doctor", "--device", "cpu")
    assert (result.status, "'amx' is not used" in result.out + result.err) == (1, True)
