"""The plumbing that programs built on gmmspec, such as the diarizer, share with it."""

from gmmspec.backends.frames import Array
from gmmspec.console import EXPECTED_ERRORS, explain, run_command
from gmmspec.engine import BackendName, Engine
from gmmspec.files import FilePath, atomic_write, load_arrays, save_arrays
from gmmspec.hmm.sticky import sticky_posteriors
from gmmspec.jit import Library, default_threads
from gmmspec.sensors import demix, music_spectra

__all__ = [
    "EXPECTED_ERRORS",
    "Array",
    "BackendName",
    "FilePath",
    "atomic_write",
    "cpu_kernel",
    "default_threads",
    "demix",
    "explain",
    "load_arrays",
    "music_spectra",
    "run_command",
    "save_arrays",
    "sticky_posteriors",
]


def cpu_kernel(backend: BackendName, template: str, **context: int | str) -> Library | None:
    """A template from `templates/cpu`, compiled; or None where `backend` comes down to NumPy."""
    return Engine(backend).cpu_kernel(template, **context)
