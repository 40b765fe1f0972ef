"""The last step of `make gpu-check`: tgir-bench's GPU suite, without the index's dependencies."""

import importlib.util
import os
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from support.gpu import stand_ins
from support.gpu.torch_runtime import TorchRuntime
from tgir import DeviceError
from tgir.ops.cuda.driver import Driver
from tgir.runtimes import select_runtime
from tgir.runtimes.cuda_device import cuda_device
from tgir_bench import gpu

TARGETS = {"share_of_bandwidth": 0.8, "eager_ratio": 3, "ratio": 2, "gpu_busy": 0.9}

# Indexing imports these, but JPEG files and random networks never call them.
UNUSED = "pydantic imagecodecs webencodings huggingface_hub anyascii Stemmer rapidfuzz.distance"
for name in UNUSED.split():
    if not importlib.util.find_spec(package := name.partition(".")[0]):
        sys.modules[package] = sys.modules[name] = MagicMock(BaseModel=object)


def rehearse():
    patch = pytest.MonkeyPatch()
    stand_ins.install_torch(patch, stand_ins.install(patch).machine)
    runtime = TorchRuntime(cuda_device(Driver().usable_gpu(0)))
    print("A rehearsal on the CPU: these figures mean nothing.")
    return {
        "gpu_pooling": gpu.measure_pooling(maps=1, rounds=1, each=1),
        "gpu_masks": gpu.measure_masks(maps=1, rounds=1, each=1),
        "gpu_diffusion": gpu.measure_diffusion(nodes=60, rounds=1),
        "gpu_graph": gpu.measure_graph(0, 60, width=32),
        "gpu_pipeline": gpu.measure_pipeline(runtime, count=2, rounds=1),
    }


def measure():
    try:
        runtime = select_runtime("cuda")
    except DeviceError as error:
        with Path(os.environ["TGIR_TEST_SKIPS"]).open("a") as skips:
            print(f"SKIPPED tgir's own runners in the benchmarks, for torch: {error}", file=skips)
        runtime = TorchRuntime(cuda_device(Driver().usable_gpu(0)))
    return gpu.measure(runtime, 0, maps=2048, nodes=1_000_000, rounds=3)


def shown(name, value):
    missed = (
        f" (target {TARGETS[name]}: missed)" if name in TARGETS and value < TARGETS[name] else ""
    )
    return f"{name} {value:.2f}{missed}" if isinstance(value, float) else f"{name} {value}"


if __name__ == "__main__":
    for suite, rows in (
        rehearse() if os.environ["TGIR_TEST_GPU"] == "simulated" else measure()
    ).items():
        print(suite)
        for row in rows:
            print("  " + " | ".join(shown(*cell) for cell in row.items()))
