"""Runs the rendered CUDA source on the CPU, under the real host code.

Only PyCUDA and the compilers are replaced: by `driver.py`, and by g++ with `cuda.h`. `libcuda.py` puts the same card
behind NVIDIA's real cuda-bindings.
"""

import os
import re
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from emulator import driver
from gmmspec.backends import engine
from gmmspec.backends.cuda.driver import open_gpu
from gmmspec.backends.cuda.workspace import workspace_of
from gmmspec.jit import nvcc, nvrtc
from gmmspec.jit.cache import cached
from gmmspec.jit.compiler import run_compiler
from gmmspec.kernel import dispatch
from gmmspec.mixture.kernels.cuda_frames import device_frames_of
from gmmspec.tuning import choose, placement

HEADER = Path(__file__).with_name("cuda.h").read_text()


def _build(source, flags):
    kernels = re.findall(r'extern "C" __global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(', source)
    code = HEADER + source + "".join(f"\nEXPORT({kernel})" for kernel in kernels)

    def compile_():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "k.cpp").write_text(code)
            options = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-gnu-unique", "-Wl,-Bsymbolic", *flags]
            run_compiler(["g++", *options, f"{folder}/k.cpp", "-o", f"{folder}/k.so"])
            return Path(folder, "k.so").read_bytes()

    return cached("emulated", code + repr(flags), compile_).read_bytes()


def forget_the_device():
    for remembered in (open_gpu, workspace_of, device_frames_of):
        remembered.cache_clear()
    dispatch._faults.clear()
    engine._given_up -= {entry for entry in engine._given_up if entry[0] == "cuda"}
    choose.refresh()


@contextmanager
def emulated_gpu(edit=lambda source: source, flags=(), through="pycuda"):
    """Yields the card's settings. `edit` may damage the source before it is compiled."""

    def cubin_for(file, context, _):
        return _build(edit(file.render(context)), flags)

    driver.reset()
    forget_the_device()
    real = sys.modules.get("pycuda")
    sys.modules["pycuda"] = SimpleNamespace(driver=driver)
    try:
        with (
            mock.patch.dict(os.environ, GMMSPEC_CUDA_DRIVER=through),
            mock.patch.object(nvcc, "cubin_for", cubin_for),
            mock.patch.object(nvrtc, "cubin_for", cubin_for),
            mock.patch.object(nvcc, "find_nvcc", lambda: ("g++", "")),
            mock.patch.object(placement, "pycuda_is_installed", lambda: True),
        ):
            yield driver.card
    finally:
        sys.modules.pop("pycuda")
        sys.modules.update({"pycuda": real} if real else {})
        forget_the_device()
