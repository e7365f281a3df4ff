"""Where the arithmetic runs. A backend holds memory and launches code, and knows nothing of what that computes."""

from gmmspec.backends.cuda.backend import CudaBackend
from gmmspec.backends.numpy import NumpyBackend
from gmmspec.backends.openmp import OpenMPBackend
from gmmspec.backends.protocol import Backend, CompiledBackend

CUDA, OPENMP, NUMPY = CudaBackend(), OpenMPBackend(), NumpyBackend()
COMPILED: dict[str, CompiledBackend] = {"cuda": CUDA, "openmp": OPENMP}
BY_NAME: dict[str, Backend] = {**COMPILED, "numpy": NUMPY}
