"""A GPU's memory and streams, on the host.

Work runs at once, but vector clocks record what a real GPU would be sure to have finished. Any
access that streams and events leave unordered is a violation, however the timing would fall.
"""

import ctypes
import itertools
import threading
import time
import weakref
from collections import Counter

import numpy as np

POISON = 0xFF  # NaN as a float, and -1 as an integer
ALIGNMENT = 256

libc = ctypes.CDLL(None)


class OutOfMemoryError(MemoryError):
    pass


class Block:
    """Exactly `size` bytes from malloc, so that AddressSanitizer guards both ends."""

    def __init__(self, size):
        pointer = ctypes.c_void_p()
        assert not libc.posix_memalign(ctypes.byref(pointer), ALIGNMENT, ctypes.c_size_t(size or 1))
        ctypes.memset(pointer, POISON, size)
        weakref.finalize(self, libc.free, pointer).atexit = False
        self.address, self.size = pointer.value, size
        self.__array_interface__ = {
            "data": (self.address, False),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }


class History:
    """When each stream last read and wrote a block."""

    def __init__(self, device):
        self.device, self.reads, self.writes = device, Counter(), Counter()


class Machine:
    def __init__(self):
        self.lock = threading.RLock()
        self.violations = []
        self.memory_limit, self.memory_used = float("inf"), 0
        self.host = Counter()
        """What the host knows to be finished."""
        self.clocks = {0: Counter()}
        self.uploads, self.downloads, self.pinning_threads = [], [], set()
        self._blocks = weakref.WeakKeyDictionary()
        self._deliveries = []
        self._handles = itertools.count(0x1000, 0x10)

    def violation(self, message):
        self.violations.append(message)
        raise AssertionError(message)

    def new_stream(self):
        self.clocks[handle := next(self._handles)] = Counter()
        return handle

    def allocate(self, shape, dtype, stream=None, device=None):
        """Device memory that `stream` will reuse, or with no stream, pinned host memory."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        with self.lock:
            if stream is None:
                self.pinning_threads.add(threading.current_thread().name)
            elif self.memory_used + size > self.memory_limit:
                raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
            else:
                self.memory_used += size
            block, history = Block(size), History(device)
            self._blocks[block] = history
            weakref.finalize(block, self._freed, history, size, stream).atexit = False
        return np.asarray(block).view(dtype).reshape(shape)

    def _freed(self, history, size, stream):
        with self.lock:
            self.memory_used -= 0 if stream is None else size
            known = self.host | self.clocks.get(stream, Counter())
            if (history.reads | history.writes) - known:
                self.violations.append(f"{size} bytes were freed while a stream could use them")

    def find(self, address, size=0):
        """The live block that holds these bytes, and its history."""
        with self.lock:
            for block, history in list(self._blocks.items()):
                if block.address <= address <= block.address + block.size - size:
                    return block, history
        return None, None

    def is_device(self, address):
        history = self.find(address)[1]
        return history is not None and history.device is not None

    def view(self, address, shape, dtype):
        """What a library that is handed a bare pointer sees."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        block, history = self.find(address, size)
        if block is None or history.device is None:
            self.violation(f"{size} bytes at {address:#x} are not live device memory")
        return np.asarray(block)[address - block.address :][:size].view(dtype).reshape(shape)

    def queue(self, stream, reads=(), writes=()):
        """Records one piece of work on these NumPy views."""
        with self.lock:
            clock = self.clocks[stream]
            clock |= self.host
            clock[stream] += 1
            for views, writing in ((reads, False), (writes, True)):
                for view in (view for view in views if view.size):
                    history = self.find(view.ctypes.data)[1]
                    if (history.writes | (history.reads if writing else Counter())) - clock:
                        self.violation(f"Stream {stream:#x} races with another over {view.shape}")
                    (history.writes if writing else history.reads)[stream] = clock[stream]

    def deliver_later(self, stream, out, values):
        """An asynchronous download: `out` holds rubbish until the host has waited."""
        with self.lock:
            ctypes.memset(out.ctypes.data, POISON, out.nbytes)
            self._deliveries.append((self.moment(stream)[0], out, values.copy()))

    def moment(self, stream):
        with self.lock:
            return self.clocks[stream].copy(), time.perf_counter()

    def wait(self, clock, stream=None):
        """The stream, or else the host, waits for that moment."""
        with self.lock:
            known = self.host if stream is None else self.clocks[stream]
            known |= clock
            waiting, self._deliveries = self._deliveries, []
            for due, out, values in waiting:
                if due - self.host:
                    self._deliveries.append((due, out, values))
                else:
                    out[...] = values

    def is_idle(self, stream):
        return self.clocks[stream][stream] <= self.host[stream]
