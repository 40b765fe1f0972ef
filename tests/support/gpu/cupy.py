"""The part of CuPy that tgir and its tests use, over `machine`. Anything else is an error."""

import threading
from types import ModuleType, SimpleNamespace

import numpy as np

from support.gpu.machine import OutOfMemoryError

DLPACK_CUDA = 2


class CompileException(Exception):
    pass


def stand_in(machine):
    """The modules cupy and cupyx."""

    class Current(threading.local):
        def __init__(self):
            self.devices, self.streams = [0], []

    current = Current()

    class Device:
        def __init__(self, device=None):
            self.id = current.devices[-1] if device is None else device

        def __enter__(self):
            current.devices.append(self.id)
            return self

        def __exit__(self, *exception):
            current.devices.pop()

    class Event:
        def __init__(self, block=False):
            self.clock = self.time = None

        def synchronize(self):
            machine.wait(self.clock)

    class Stream:
        def __init__(self, null=False, non_blocking=False):
            self.ptr = 0 if null else machine.new_stream()
            self.device_id = -1 if null else Device().id

        @classmethod
        def from_external(cls, obj):
            stream = cls(null=True)
            version, stream.ptr = obj.__cuda_stream__()
            assert version == 0
            return stream

        def __enter__(self):
            if self.device_id not in (-1, Device().id):
                raise RuntimeError("The stream's device does not match with the current device")
            current.streams.append(self)
            return self

        def __exit__(self, *exception):
            current.streams.pop()

        def record(self, event=None):
            event = event or Event()
            machine.queue(self.ptr)  # an event is work too: a later one may not be reached yet
            event.clock, event.time = machine.moment(self.ptr)
            return event

        def wait_event(self, event):
            machine.wait(event.clock, self.ptr)

        def synchronize(self):
            self.record().synchronize()

    def get_current_stream():
        return current.streams[-1] if current.streams else Stream(null=True)

    def get_elapsed_time(start_event, end_event):
        with machine.lock:
            if end_event.clock - machine.host:
                raise RuntimeError("cudaErrorNotReady: device not ready")
        return 1000 * (end_event.time - start_event.time)

    def queue(**access):
        machine.queue(get_current_stream().ptr, **access)

    class ndarray:
        def __init__(self, view):
            self._view = view

        shape, dtype, size, nbytes, strides, flags = (
            property(lambda self, name=name: getattr(self._view, name))
            for name in ("shape", "dtype", "size", "nbytes", "strides", "flags")
        )
        data = property(lambda self: SimpleNamespace(ptr=self._view.ctypes.data))
        device = property(lambda self: Device(machine.find(self.data.ptr)[1].device))
        T = property(lambda self: ndarray(self._view.T))

        @property
        def __cuda_array_interface__(self):
            return self._view.__array_interface__ | {"stream": get_current_stream().ptr or 1}

        def __dlpack_device__(self):
            return DLPACK_CUDA, self.device.id

        def __dlpack__(self, *, stream=None):
            machine.wait(get_current_stream().record().clock, stream or 0)
            return self._view

        def __array__(self, *arguments, **options):
            raise TypeError("Implicit conversion to a NumPy array is not allowed.")

        def __len__(self):
            return len(self._view)

        def __getitem__(self, key):
            view = self._view[key]
            assert view.base is not None, "only slices, which need no kernel"
            return ndarray(view)

        def transpose(self, *axes):
            return ndarray(self._view.transpose(*axes))

        def reshape(self, *shape):
            return ndarray(self._view.reshape(shape, copy=False))

        def __matmul__(self, other):
            return computed(self._view @ other._view, self, other)

        def copy(self):
            return computed(self._view, self)

        def set(self, arr):
            assert (arr.dtype, arr.shape) == (self.dtype, self.shape)
            assert self.flags.c_contiguous
            pinned = machine.find(arr.ctypes.data)[0] is not None
            stream = get_current_stream().ptr
            busy = [s for s in list(machine.clocks) if s != stream and not machine.is_idle(s)]
            machine.uploads.append(SimpleNamespace(dtype=arr.dtype, pinned=pinned, beside=busy))
            queue(reads=[arr] if pinned else [], writes=[self._view])
            self._view[...] = arr

        def get(self, out=None, blocking=True):
            out = np.empty(self.shape, self.dtype) if out is None else out
            assert (out.dtype, out.shape) == (self.dtype, self.shape)
            pinned = machine.find(out.ctypes.data)[0] is not None
            machine.downloads.append(self.shape)
            queue(reads=[self._view], writes=[out] if pinned else [])
            machine.deliver_later(get_current_stream().ptr, out, self._view)
            if blocking:
                get_current_stream().synchronize()
            return out

    def empty(shape, dtype):
        return ndarray(machine.allocate(shape, dtype, get_current_stream().ptr, Device().id))

    def computed(values, *sources):
        result = empty(values.shape, values.dtype)
        queue(reads=[source._view for source in sources], writes=[result._view])
        result._view[...] = values
        return result

    def asarray(a):
        if isinstance(a, np.ndarray):
            return computed(a)
        described = a.__cuda_array_interface__
        if (stream := described.get("stream")) is not None:
            machine.wait(machine.moment(0 if stream == 1 else stream)[0])
        return ndarray(np.asarray(SimpleNamespace(__array_interface__=described, owner=a)))

    def ascontiguousarray(a, dtype=None):
        as_it_is = a.flags.c_contiguous and dtype in (None, a.dtype)
        return a if as_it_is else computed(a._view.astype(dtype or a.dtype), a)

    def from_dlpack(array):
        assert array.__dlpack_device__()[0] == DLPACK_CUDA
        return ndarray(array.__dlpack__(stream=get_current_stream().ptr))

    cupy, cupyx = ModuleType("cupy"), ModuleType("cupyx")
    vars(cupy).update(
        ndarray=ndarray,
        empty=empty,
        zeros=lambda shape, dtype: computed(np.zeros(shape, dtype)),
        asarray=asarray,
        ascontiguousarray=ascontiguousarray,
        from_dlpack=from_dlpack,
        get_default_memory_pool=lambda: SimpleNamespace(
            free_all_blocks=lambda: None,
            used_bytes=lambda: machine.memory_used,
            set_limit=lambda size: setattr(machine, "memory_limit", size or float("inf")),
        ),
        cuda=SimpleNamespace(
            Device=Device,
            Event=Event,
            Stream=Stream,
            get_current_stream=get_current_stream,
            get_elapsed_time=get_elapsed_time,
            compiler=SimpleNamespace(CompileException=CompileException),
            memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
            runtime=SimpleNamespace(runtimeGetVersion=lambda: 13000),
        ),
    )
    cupyx.empty_pinned = lambda shape, dtype: machine.allocate(shape, dtype)
    return cupy, cupyx
