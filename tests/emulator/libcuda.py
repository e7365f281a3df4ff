"""The emulated card as a libcuda.so.1, which NVIDIA's own cuda-bindings load and call as they would the driver.

A process cannot unload it again, so `install` is for processes of their own.
"""

import ctypes
import struct
import tempfile
import traceback
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path

import numpy as np

from emulator import driver
from gmmspec.jit.cache import cached
from gmmspec.jit.compiler import run_compiler

_SOURCE = """
void *(*look_up)(const char *name);
int cuGetProcAddress_v2(const char *name, void **function, int version, unsigned long flags, int *status)
{
    *function = look_up(name);
    if (status) *status = !*function;
    return 0;
}
"""
_OUT_OF_MEMORY, _UNKNOWN = 2, 999
_functions = {}
_objects = {}  # By their handles.


def _exported(*types):
    def export(function):
        def with_status(*arguments):
            try:
                function(*arguments)
            except driver.MemoryError:
                return _OUT_OF_MEMORY
            except Exception:
                traceback.print_exc()
                return _UNKNOWN
            return 0

        _functions[function.__name__.encode()] = ctypes.CFUNCTYPE(c_int, *types)(with_status)

    return export


def _handle_of(thing):
    _objects[id(thing)] = thing
    return id(thing)


def _bytes_at(address, size):
    return np.frombuffer((ctypes.c_char * size).from_address(address or 0), np.uint8)


@_exported(c_uint)
def cuInit(flags):
    assert flags == 0


@_exported(POINTER(c_int))
def cuDriverGetVersion(version):
    version[0] = driver.card.driver_version


@_exported(POINTER(c_int), c_int)
def cuDeviceGet(device, number):
    device[0] = number


@_exported(c_void_p, c_int, c_int)
def cuDeviceGetName(name, room, device):
    content = driver.Device(device).name().encode() + b"\0"
    ctypes.memmove(name, content, min(len(content), room))


@_exported(POINTER(c_int), c_int, c_int)
def cuDeviceGetAttribute(value, attribute, device):
    value[0] = driver.Device(device).get_attribute(driver.device_attribute(attribute))


@_exported(POINTER(c_void_p), c_int)
def cuDevicePrimaryCtxRetain(context, device):
    context[0] = _handle_of(driver.Device(device).retain_primary_context())


@_exported(c_void_p)
def cuCtxPushCurrent(context):
    _objects[context].push()


@_exported(c_void_p)
def cuCtxPopCurrent(_):
    driver.Context.pop()


@_exported()
def cuCtxSynchronize():
    driver.Context.synchronize()


@_exported(POINTER(c_size_t), POINTER(c_size_t))
def cuMemGetInfo(free, total):
    free[0], total[0] = driver.mem_get_info()


@_exported(POINTER(c_void_p), c_size_t)
def cuMemAlloc(address, size):
    allocation = driver.mem_alloc(size)
    address[0], _objects[int(allocation)] = int(allocation), allocation


@_exported(c_void_p)
def cuMemFree(address):
    _objects.pop(address).free()


@_exported(c_void_p, c_void_p, c_size_t)
def cuMemcpyHtoD(to, source, size):
    driver.memcpy_htod(to, _bytes_at(source, size))


@_exported(c_void_p, c_void_p, c_size_t)
def cuMemcpyDtoH(to, source, size):
    driver.memcpy_dtoh(_bytes_at(to, size), source)


@_exported(POINTER(c_void_p), c_void_p)
def cuModuleLoadData(module, image):
    # Like a cubin it is an ELF file, which ends with the table of its sections.
    table, entry_size, entries = struct.unpack_from("<40xQ10xHH", ctypes.string_at(image, 64))
    module[0] = _handle_of(driver.module_from_buffer(ctypes.string_at(image, table + entry_size * entries)))


@_exported(POINTER(c_void_p), c_void_p, c_char_p)
def cuModuleGetFunction(function, module, name):
    function[0] = _handle_of(_objects[module].get_function(name.decode()))


@_exported(c_void_p, c_int, c_int)
def cuFuncSetAttribute(function, attribute, value):
    assert attribute == 8
    _objects[function].set_attribute(driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, value)


@_exported(c_void_p, *[c_uint] * 7, c_void_p, POINTER(POINTER(ctypes.c_int64)), c_void_p)
def cuLaunchKernel(function, x, y, z, threads, rows, layers, shared, stream, places, extra):
    assert (rows, layers, stream, extra) == (1, 1, None, None)
    arguments = (np.int64(places[index][0]) for index in range(_objects[function].parameters))
    _objects[function](*arguments, grid=(x, y, z), block=(threads, 1, 1), shared=shared)


@_exported(POINTER(c_void_p), c_uint)
def cuEventCreate(event, flags):
    event[0] = _handle_of(driver.Event())


@_exported(c_void_p, c_void_p)
def cuEventRecord(event, stream):
    _objects[event].record()


@_exported(c_void_p)
def cuEventSynchronize(event):
    _objects[event].synchronize()


@_exported(POINTER(c_float), c_void_p, c_void_p)
def cuEventElapsedTime(milliseconds, start, end):
    milliseconds[0] = _objects[start].time_till(_objects[end])


@_exported(c_void_p)
def cuEventDestroy(event):
    del _objects[event]


@ctypes.CFUNCTYPE(c_void_p, c_char_p)
def _look_up(name):
    if name == b"cuGetProcAddress":  # Older bindings ask it for itself.
        return ctypes.cast(ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2, c_void_p).value
    return ctypes.cast(_functions[name], c_void_p).value if name in _functions else None


def _build():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "c.c").write_text(_SOURCE)
        run_compiler(
            ["gcc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", f"{folder}/c.c", "-o", f"{folder}/c.so"]
        )
        return Path(folder, "c.so").read_bytes()


def install():
    """From now on, whoever opens libcuda.so.1 gets this one, since it is loaded under that name."""
    library = ctypes.CDLL(str(cached("libcuda", _SOURCE, _build)))
    c_void_p.in_dll(library, "look_up").value = ctypes.cast(_look_up, c_void_p).value
