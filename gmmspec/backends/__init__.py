"""Where the arithmetic runs."""

from gmmspec.backends.cuda.backend import CudaBackend
from gmmspec.backends.demixing import Demixing
from gmmspec.backends.numpy import NumpyBackend
from gmmspec.backends.openmp import OpenMPBackend
from gmmspec.backends.protocol import Backend
from gmmspec.backends.spectra import Spectra
from gmmspec.backends.task import Task

CUDA = CudaBackend()
BACKENDS: dict[str, Backend] = {"cuda": CUDA, "openmp": OpenMPBackend(), "numpy": NumpyBackend()}
TASKS: dict[str, type[Task]] = {"spectra": Spectra, "demixing": Demixing}
