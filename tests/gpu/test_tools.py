"""`tgir-bench gpu` and `make gpu-check`."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.gpu import stand_ins
from support.gpu.shim import ROOT
from tgir_bench import gpu
from tgir_bench.cli import main

INDEX_DEPENDENCIES = (
    "faiss pydantic imagecodecs rasterio webencodings tokenizers huggingface_hub safetensors typer "
    "font_source_sans_pro tensorrt anyascii Stemmer rapidfuzz spellchecker openpyxl "
    "lxml xlrd babel"
)


@pytest.fixture
def bench(trt, simulated, command, monkeypatch):
    stand_ins.install_torch(monkeypatch, simulated.machine)
    monkeypatch.setattr("tgir_bench.timing.SETTLE_SECONDS", 0)
    monkeypatch.setattr("tgir_bench.timing.WARM_SECONDS", 0)
    monkeypatch.setattr("tgir_bench.gpu.CALLS_PER_SAMPLE", 1)
    monkeypatch.setattr(
        "tgir_bench.gpu.measure_pipeline", lambda *_: [{"left": "to the rehearsal"}]
    )
    sizes = "--maps", 1, "--nodes", 20, "--rounds", 1
    return lambda *arguments: command("gpu", *sizes, *arguments, main=main)


def test_the_gpu_suite_gives_ratios_from_one_run(bench):
    results = json.loads(bench("--json").out)
    assert len(results["gpu_pooling"]) == 12
    assert len(results["gpu_masks"]) == 4
    for row in results["gpu_masks"]:
        assert row["ratio"] == row["bmm_ms"] / row["tgir_ms"]
    for row in results["gpu_diffusion"]:
        assert row["ratio"] == row["torch_sparse_ms"] / row["tgir_ms"]


def test_the_gpu_suite_times_neither_a_wrong_kernel_nor_the_cpu(bench, monkeypatch):
    assert "runs on a GPU" in bench("--device", "cpu").err
    monkeypatch.setitem(gpu.EAGER, "sum", gpu.EAGER["max"])
    assert "disagree" in bench().err


def test_the_hardware_checks_need_none_of_the_indexs_dependencies():
    script = f"""
import sys, runpy, pytest
sys.modules.update(dict.fromkeys({INDEX_DEPENDENCIES.split()}))
sys.path.insert(0, "tests")
runpy.run_path("tests/gpu/benchmark.py")
import tgir.index.ingest.indexer
sys.exit(pytest.main(["--confcutdir=tests/gpu", "tests/gpu/hardware", "-k", "columns_match"]))
"""
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "TGIR_TEST_GPU": "simulated"}
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert "3 passed" in result.stdout, result.stdout + result.stderr


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake, as it builds with no network")
def test_the_rehearsal_passes():
    command = ["make", "gpu-rehearsal", f"PYTHON={sys.executable}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    _, _, verdict = result.stdout.partition("Passed in part on a simulated GPU.")
    assert "SKIPPED compute-sanitizer" in verdict, result.stdout + result.stderr
    assert "gpu_busy" in result.stdout
