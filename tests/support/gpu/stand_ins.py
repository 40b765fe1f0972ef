"""Puts a simulated GPU under tgir: the driver, CuPy, torch's CUDA calls, and the kernels' shim."""

import ctypes
import sys
from contextlib import contextmanager, nullcontext
from types import ModuleType, SimpleNamespace

from support.gpu import cupy as cupy_stand_in
from support.gpu import shim
from support.gpu.machine import Machine
from tgir.ops.cuda import driver

# The arguments that each kernel writes. Its last is the stream.
WRITTEN = {
    "pool": (7, 8, 9),
    "pool_masks": (2, 3),
    "diffuse": (6, 7, 8, 9),
    "resample": (3, 4),
    "keep_best": (2, 3),
}


class FakeDriver:
    """libcuda, as ctypes shows it."""

    def __init__(self):
        self.status, self.version = 0, 13000
        self.gpus = [("Simulated GPU", (9, 0)), ("Second simulated GPU", (8, 6))]
        self.cuDriverGetVersion = self._answering(lambda: self.version)
        self.cuDeviceGetCount = self._answering(lambda: len(self.gpus))
        self.cuDeviceGet = self._answering(lambda index: index)
        self.cuDeviceTotalMem_v2 = self._answering(lambda gpu: 16 << 30)
        self.cuDeviceGetAttribute = self._answering(lambda at, gpu: self.gpus[gpu][1][at - 75])

    def cuInit(self, flags):
        return self.status

    def cuDeviceGetName(self, name, length, gpu):
        name.value = self.gpus[gpu][0].encode()
        return 0

    @staticmethod
    def _answering(answer):
        def call(out, *arguments):
            out._obj.value = answer(*arguments)
            return 0

        return call


def install_driver(patch):
    library, load = FakeDriver(), ctypes.CDLL
    patch.setattr(
        ctypes,
        "CDLL",
        lambda name, *a, **k: library if name == driver.LIBRARY else load(name, *a, **k),
    )
    return library


def install(patch):
    machine = Machine()
    cupy, cupyx = cupy_stand_in.stand_in(machine)
    modules = {"cupy": cupy, "cupyx": cupyx, "tgir._cuda": _kernels(machine, cupy)}
    for name, module in modules.items():
        patch.setitem(sys.modules, name, module)
    return SimpleNamespace(machine=machine, cupy=cupy, driver=install_driver(patch))


def _kernels(machine, cupy):
    def recorded(name):
        def launch(*arguments):
            views = {at: a._view for at, a in enumerate(arguments) if isinstance(a, cupy.ndarray)}
            if any(arguments[at].device.id != cupy.cuda.Device().id for at in views):
                machine.violation(f"{name} was given memory of another GPU")
            written = [view for at, view in views.items() if at in WRITTEN[name]]
            machine.queue(arguments[-1], reads=views.values(), writes=written)
            getattr(shim.module(), name)(*arguments)

        return launch

    kernels = ModuleType("tgir._cuda")
    vars(kernels).update(vars(shim.module()), **{name: recorded(name) for name in WRITTEN})
    return kernels


def install_torch(patch, machine):
    """A CPU tensor that lies in the machine's device memory then counts as a CUDA tensor."""
    import torch

    def stream_at(handle):
        return SimpleNamespace(cuda_stream=handle)

    streams = [stream_at(0)]

    @contextmanager
    def on_stream(stream):
        streams.append(stream)
        yield
        streams.pop()

    def now():
        return streams[-1].cuda_stream

    def is_cuda(tensor):
        return tensor.layout == torch.strided and machine.is_device(tensor.data_ptr())

    def cuda(tensor):
        if tensor.layout != torch.strided:
            return tensor
        values = tensor.detach().contiguous().numpy()
        view = machine.allocate(values.shape, values.dtype, now(), 0)
        machine.queue(now(), writes=[view])
        view[...] = values
        return torch.from_numpy(view)

    def cpu(tensor):
        if is_cuda(tensor):
            machine.queue(now(), reads=[tensor.numpy()])
        machine.wait(machine.moment(now())[0])
        return tensor.clone()

    def export(tensor, *, stream):
        assert not tensor.requires_grad
        machine.wait(machine.moment(now())[0], stream)
        return tensor.numpy()

    def from_dlpack(array):
        view = array.__dlpack__(stream=now())
        machine.queue(now(), writes=[view])
        return torch.from_numpy(view)

    def synchronize():
        for stream in list(machine.clocks):
            machine.wait(machine.moment(stream)[0])

    for owner, replacements in {
        torch.Tensor: {
            "cuda": cuda,
            "cpu": cpu,
            "__dlpack__": export,
            "__dlpack_device__": lambda tensor: (2 if is_cuda(tensor) else 1, 0),
        },
        torch: {"from_dlpack": from_dlpack},
        torch.cuda: {
            "Stream": lambda: stream_at(machine.new_stream()),
            "ExternalStream": stream_at,
            "stream": on_stream,
            "current_stream": lambda device=None: streams[-1],
            "synchronize": synchronize,
            "is_available": lambda: True,
            "device": nullcontext,
        },
    }.items():
        for name, replacement in replacements.items():
            patch.setattr(owner, name, replacement)
