"""A stand-in for `pycuda.driver`, as strict as the real one about contexts, types and limits."""

import ctypes
import tempfile
import threading
import time
from enum import Enum
from types import SimpleNamespace

import numpy as np

ORDERS = ["forward", "backward", "shuffled"]
_libc = ctypes.CDLL(None)
_libc.malloc.restype, _libc.malloc.argtypes, _libc.free.argtypes = (
    ctypes.c_void_p,
    [ctypes.c_size_t],
    [ctypes.c_void_p],
)
_current = threading.local()

# What tests may set and read.
card = SimpleNamespace()


def reset():
    card.__dict__.update(order="shuffled", memory=2**30, shared=227 * 1024, uploads=[], launches=[])
    card.capability, card.driver_version = (9, 0), 13_000


reset()
_allocated = {}
device_attribute = Enum(  # With NVIDIA's numbers.
    "device_attribute",
    {
        "MAX_THREADS_PER_BLOCK": 1,
        "CLOCK_RATE": 13,
        "MULTIPROCESSOR_COUNT": 16,
        "MEMORY_CLOCK_RATE": 36,
        "GLOBAL_MEMORY_BUS_WIDTH": 37,
        "COMPUTE_CAPABILITY_MAJOR": 75,
        "COMPUTE_CAPABILITY_MINOR": 76,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 97,
    },
)
function_attribute = Enum("function_attribute", "MAX_DYNAMIC_SHARED_SIZE_BYTES")


class Error(Exception):
    pass


class MemoryError(Error):
    pass


def _require_context():
    assert getattr(_current, "depth", 0), "no context is current"


def init():
    pass


class Device:
    def __init__(self, number):
        assert number == 0

    def name(self):
        return "Emulated GPU"

    def compute_capability(self):
        return card.capability

    def get_attribute(self, attribute):
        major, minor = card.capability
        return {1: 1024, 13: 10**6, 16: 1, 36: 10**6, 37: 64, 75: major, 76: minor, 97: card.shared}[
            attribute.value
        ]

    def retain_primary_context(self):
        return Context()


class Context:
    def push(self):
        _current.depth = getattr(_current, "depth", 0) + 1

    @staticmethod
    def pop():
        _require_context()
        _current.depth -= 1

    @staticmethod
    def synchronize():
        _require_context()


class DeviceAllocation:
    def __init__(self, size):
        self._address = _libc.malloc(size)  # Under AddressSanitizer, exactly this much may be touched.
        ctypes.memset(self._address, 0xFF, size)
        _allocated[self._address] = size

    def __int__(self):
        return self._address

    def free(self):
        _require_context()
        del _allocated[self._address]
        _libc.free(self._address)


def mem_get_info():
    _require_context()
    return max(0, card.memory - sum(_allocated.values())), card.memory


def mem_alloc(size):
    assert type(size) is int
    assert size > 0
    if size > mem_get_info()[0]:
        raise MemoryError("cuMemAlloc failed: out of memory")
    return DeviceAllocation(size)


def _require_device_memory(address, array):
    _require_context()
    assert type(address) is int
    assert array.flags.forc
    assert any(start <= address <= start + size - array.nbytes for start, size in _allocated.items())


def memcpy_htod(dest, src):
    _require_device_memory(dest, src)
    card.uploads.append(src.nbytes)
    ctypes.memmove(dest, src.ctypes.data, src.nbytes)


def memcpy_dtoh(dest, src):
    _require_device_memory(src, dest)
    ctypes.memmove(dest.ctypes.data, src, dest.nbytes)


class Event:
    def record(self):
        _require_context()
        self._time = time.perf_counter()

    def synchronize(self):
        pass

    def time_till(self, other):
        return 1000 * (other._time - self._time)


class Function:
    def __init__(self, name, launch, parameters):
        self.parameters = parameters
        self._name, self._launch, self._shared = name, launch, 48 * 1024

    def set_attribute(self, attribute, value):
        assert attribute is function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES
        assert value <= card.shared
        self._shared = value

    def __call__(self, *arguments, grid, block, shared):
        _require_context()
        assert all(isinstance(argument, np.int64 | np.float64) for argument in arguments)
        assert all(type(size) is int for size in (*grid, *block, shared))
        grid = (*grid, 1)[:3]
        if min(grid) < 1 or max(grid[1:]) > 65_535 or block[0] > 1024 or shared > self._shared:
            raise Error("cuLaunchKernel failed: invalid argument")
        card.launches.append(self._name)
        shape = np.array([*grid, block[0], shared, ORDERS.index(card.order)])
        values = np.array([argument.view(np.int64) for argument in arguments])
        if problem := self._launch(shape.ctypes, values.ctypes, ctypes.c_int64(len(values))):
            raise Error([None, "threads wait for each other in vain", "wrong number of arguments"][problem])


class Module:
    def __init__(self, image):
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            file.write(image)
            file.flush()
            self._library = ctypes.CDLL(file.name)

    def get_function(self, name):
        _require_context()
        parameters = getattr(self._library, f"parameters_of_{name}")()
        return Function(name, getattr(self._library, f"launch_{name}"), parameters)


def module_from_buffer(buffer):
    _require_context()
    return Module(buffer)
