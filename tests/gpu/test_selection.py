"""Which runner a device gets, what each failure says, and `tgir doctor`."""

import json
import logging
import os
import subprocess
import sys
from types import ModuleType

import pytest

import tgir
from support.gpu import small_models, stand_ins
from tgir.runtimes import select_runtime


@pytest.fixture(autouse=True)
def no_real_tensorrt(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )


def test_auto_takes_the_best_runner_that_works_and_says_which(trt, ort, caplog, capsys):
    caplog.set_level(logging.INFO, "tgir.runtimes")
    assert select_runtime("auto").name == "tensorrt 11.4.0 on Simulated GPU (cuda:0)"
    assert "run on tensorrt" in caplog.text
    trt.fail["execute_async_v3"] = "Error Code 1: Cuda Runtime"
    assert select_runtime("CUDA:1").name == "onnxruntime-gpu on Second simulated GPU (cuda:1)"
    assert "Passed over tensorrt" in caplog.text
    ort.provider_starts = False
    assert select_runtime("auto").name == "cpu"
    assert "The GPU cannot be used" in caplog.text
    assert not capsys.readouterr().out


def test_a_named_runner_is_the_only_one_tried(trt, ort, monkeypatch):
    monkeypatch.setenv("TGIR_RUNNER", "onnxruntime-gpu")
    assert select_runtime("cuda").name.startswith("onnxruntime-gpu")
    ort.error = "CUDNN failure 1001: libcudnn.so.9 not found"
    with pytest.raises(tgir.DeviceError, match="libcudnn"):
        select_runtime("cuda")
    monkeypatch.setenv("TGIR_RUNNER", "tvm")
    with pytest.raises(tgir.InputError, match="TGIR_RUNNER"):
        select_runtime("auto")
    assert trt.objects == 0


@pytest.mark.parametrize(
    ("change", "device", "message"),
    [
        ({"status": 100}, "cuda", "sees no GPU"),
        ({"status": 803}, "cuda", "error 803.*reboot"),
        ({"version": 12040}, "cuda", "up to 12.4.*580"),
        ({"gpus": [("Tesla V100", (7, 0))]}, "cuda", "V100.*too old"),
        ({}, "cuda:2", r"no GPU 2.*\(cuda:1\)"),
    ],
)
def test_a_bad_driver_is_found_before_tensorrt_starts(trt, simulated, change, device, message):
    vars(simulated.driver).update(change)
    with pytest.raises(tgir.DeviceError, match=message):
        select_runtime(device)
    assert trt.objects == 0


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ("cupy", r"CuPy is not installed.*\[gpu\]"),
        ("tgir._cuda", "CUDA kernels is not installed.*nvcc"),
        ("tensorrt", r"TensorRT is not installed.*\[gpu\].*onnxruntime-gpu is not installed"),
    ],
)
def test_a_missing_library_is_named_with_its_remedy(simulated, monkeypatch, module, message):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(tgir.DeviceError, match=message):
        select_runtime("cuda:1")


def test_a_tensorrt_without_its_libraries_or_too_old(simulated, monkeypatch, tmp_path):
    (tmp_path / "tensorrt.py").write_text("raise ImportError('libnvinfer.so.11: cannot open')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorrt")
    with pytest.raises(tgir.DeviceError, match=r"does not load \(libnvinfer"):
        select_runtime("cuda")
    sys.modules["tensorrt"] = old = ModuleType("tensorrt")
    old.__version__ = "8.6.1"
    with pytest.raises(tgir.DeviceError, match=r"8\.6\.1 is too old"):
        select_runtime("cuda")


def test_a_session_that_lands_on_the_cpu_is_refused(ort):
    ort.provider_starts = False
    with pytest.raises(tgir.DeviceError, match=r"cannot start its CUDA provider.*cudnn"):
        select_runtime("cuda")


def test_onnx_runtimes_own_shortage_shrinks_the_batch(ort, simulated, monkeypatch):
    pipeline = small_models.pipeline(select_runtime("cuda"))
    ort.error = "BFCArena::AllocateRawInternal Failed to allocate memory for requested buffer"
    monkeypatch.setattr(simulated.device, "free_unused_memory", lambda: None)
    with pytest.raises(tgir.DeviceError, match="ran out of memory"):
        pipeline.submit(small_models.pictures(4, simulated.device), [""] * 4)
    assert pipeline.batch_size == 1


def test_with_no_gpu_cuda_fails_and_auto_says_cpu(tmp_path):
    """No stand-ins: the real CuPy and the real kernels' module, and a real exit status."""
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    failed = python("-m", "tgir", "locate", "a.jpg", "cat", "--device", "cuda", **hidden)
    assert failed.returncode == 1
    assert failed.stderr.startswith("Error: Cannot run on cuda. ")
    assert "NVIDIA driver" in failed.stderr
    doctor = python("-m", "tgir", "doctor", "--json", **hidden)
    facts = json.loads(doctor.stdout)
    assert (doctor.returncode, facts["runner"], facts["gpus"]) == (0, "cpu", [])
    assert facts["simd"] == tgir.ops.simd_path()
    assert "Networks run on cpu" in doctor.stderr


def test_a_cupy_that_cannot_reach_the_driver_gives_a_message(monkeypatch):
    pytest.importorskip("cupy", reason="needs CuPy")
    pytest.importorskip("tgir._cuda", reason="needs a build with nvcc")
    if tgir.diagnose("cpu").gpus:
        pytest.skip("needs a machine with no driver")
    stand_ins.install_driver(monkeypatch)
    with pytest.raises(tgir.DeviceError, match="CUDA driver version is insufficient"):
        select_runtime("cuda")


def test_doctor_reports_a_gpu_and_its_runner(trt, command):
    result = command("doctor")
    assert result.status == 0
    for fact in ("for CUDA 13.0", "compute capability 9.0, 16 GiB", "tensorrt 11.4.0", "faiss"):
        assert fact in result.out


def test_doctor_calls_an_unusable_gpu_a_problem(simulated, command):
    result = command("doctor", "--json")
    facts = json.loads(result.out)
    assert (result.status, facts["runner"]) == (1, "cpu")
    assert "TensorRT is not installed" in facts["problems"][0]


def test_doctor_spots_both_onnxruntime_packages(command, tmp_path, monkeypatch):
    for name in ("onnxruntime", "onnxruntime-gpu"):
        (folder := tmp_path / f"{name.replace('-', '_')}-1.32.0.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 1.32.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    result = command("doctor", "--device", "cpu")
    assert result.status == 1
    assert "Both onnxruntime and onnxruntime-gpu" in result.err


def test_doctor_spots_a_half_removed_onnxruntime(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", ModuleType("onnxruntime"))
    result = command("doctor", "--device", "cpu")
    assert result.status == 1
    assert "ONNX Runtime does not load" in result.err
