"""With this folder on PYTHONPATH, each process that opens a GPU finds the emulated one, behind both drivers."""

import os
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

if find_spec("gmmspec"):  # It may be about to be installed.
    sys.path.append(str(Path(__file__).parents[2]))
    from emulator import emulated_gpu, libcuda

    libcuda.install()
    for_good = ExitStack()
    for_good.enter_context(emulated_gpu(through=os.environ.get("GMMSPEC_CUDA_DRIVER", "")))
