"""Each test of `gpu` runs on a simulated GPU and, where there is one, on a real one.

TGIR_TEST_GPU=real or simulated picks one of the two, and then a missing GPU is a failure.
Nothing here or in hardware/ may need the index's dependencies: `make gpu-check` runs without them.
"""

import gc
import os
import sys
from types import SimpleNamespace

import pytest

from support.gpu import stand_ins
from tgir.errors import DeviceError
from tgir.ops.cuda.driver import Driver
from tgir.ops.cuda.libraries import cupy
from tgir.runtimes.cuda_device import cuda_device
from tgir.runtimes.selection import GPU_RUNTIMES

ONLY = os.environ.get("TGIR_TEST_GPU")


@pytest.fixture(autouse=True)
def engines(tmp_path, monkeypatch):
    monkeypatch.setenv("TGIR_ENGINES", str(tmp_path / "engines"))
    monkeypatch.delenv("TGIR_RUNNER", raising=False)
    return tmp_path / "engines"


@pytest.fixture
def simulated(monkeypatch):
    gpu = stand_ins.install(monkeypatch)
    cuda_device.cache_clear()
    gpu.device, gpu.is_real = cuda_device(Driver().usable_gpu(0)), False
    yield gpu
    cuda_device.cache_clear()
    gc.collect(0)
    assert not gpu.machine.violations


@pytest.fixture(params=[ONLY] if ONLY else ["simulated", "real"])
def gpu(request):
    if request.param == "simulated":
        return request.getfixturevalue("simulated")
    try:
        device = cuda_device(Driver().usable_gpu(0))
    except DeviceError as error:
        (pytest.fail if ONLY else pytest.skip)(f"needs a GPU: {error}")
    if os.environ.get("TGIR_TEST_UNPOOLED"):
        cupy().cuda.set_allocator(None)
    return SimpleNamespace(device=device, cupy=cupy(), is_real=True)


@pytest.fixture
def torch(gpu, monkeypatch):
    import torch

    if not gpu.is_real:
        stand_ins.install_torch(monkeypatch, gpu.machine)
    elif not torch.cuda.is_available():
        (pytest.fail if ONLY else pytest.skip)("needs a CUDA build of PyTorch")
    return torch


@pytest.fixture
def trt(simulated, monkeypatch):
    from support.gpu import tensorrt

    monkeypatch.setitem(sys.modules, "tensorrt", tensorrt.stand_in(simulated))
    return sys.modules["tensorrt"]


@pytest.fixture
def ort(simulated, monkeypatch):
    from support.gpu import onnxruntime_gpu

    return onnxruntime_gpu.install(monkeypatch, simulated)


@pytest.fixture(params=["torch", *GPU_RUNTIMES])
def runtime(request, gpu):
    """Each runner. On a real GPU, those that are installed."""
    from support.gpu.torch_runtime import TorchRuntime

    if request.param == "torch":
        request.getfixturevalue("torch")
        return TorchRuntime(gpu.device)
    return _installed_runtime(request, gpu)


@pytest.fixture(params=GPU_RUNTIMES)
def runner(request, gpu, monkeypatch):
    """The name of each of tgir's own runners, which the device "cuda" then gets."""
    _installed_runtime(request, gpu)
    monkeypatch.setenv("TGIR_RUNNER", request.param)
    return request.param


def _installed_runtime(request, gpu):
    if not gpu.is_real:
        request.getfixturevalue("trt" if request.param == "tensorrt" else "ort")
    try:
        return GPU_RUNTIMES[request.param](gpu.device)
    except DeviceError as error:
        if not gpu.is_real or "is not installed" not in str(error):
            raise
        pytest.skip(f"the runner {request.param}: {error}")
