"""Compiling a shipped C template by the name that it had in release 0.1."""

from functools import cache
from pathlib import Path

import numpy as np

from gmmspec.backends import NUMPY
from gmmspec.backends.engine import BackendName, Engine
from gmmspec.catalogue import find_kernel
from gmmspec.jit.library import Argument, Library, compile_c, render_c
from gmmspec.jit.render import TEMPLATES
from gmmspec.kernel.parameters import ArrayParameter

_RENAMED = {"hmm.c.j2": "recursions.c.j2", "hmm_sticky.c.j2": "sticky.c.j2"}

# The kernels whose signatures describe the functions of these templates.
_DECLARED_AS = {
    ("demixing", "demix"): "demixing",
    ("factorise", "inverse_cholesky"): "factorise",
    ("filterbank", "log_energies"): "filterbank",
    ("recursions", "forward_backward"): "forward_backward",
    ("recursions", "viterbi"): "viterbi",
    ("spectra", "spectra"): "spectra",
    ("stft", "analyse"): "stft",
    ("sticky", "forward_backward"): "sticky_hmm",
}


def _path_of(template: str) -> Path:
    folder, _, name = template.partition("/")
    return next(TEMPLATES.glob(f"{folder}/*/{_RENAMED.get(name, name)}"), TEMPLATES / template)


class _CheckedLibrary(Library):
    """It refuses an array of the wrong type or layout, which the C code would read as nonsense."""

    def __init__(self, library: Library, template: Path) -> None:
        self._inner, self._template = library, template.name.partition(".")[0]

    def call(self, function: str, *arguments: Argument) -> None:
        name = _DECLARED_AS.get((self._template, function))
        for parameter, argument in zip(
            find_kernel(name).signature.passed if name else [], arguments, strict=False
        ):
            if isinstance(parameter, ArrayParameter) and isinstance(argument, np.ndarray):
                wanted = parameter.dtype_in({})
                # Complex numbers are pairs of real ones to C, so either view of them will do.
                is_a_view = wanted.kind == "c" and argument.dtype == np.finfo(wanted).dtype
                if not (argument.dtype == wanted or is_a_view):
                    raise TypeError(f"{parameter.name} of {function} must be {wanted}, not {argument.dtype}")
                if not argument.flags.c_contiguous:
                    raise ValueError(f"{parameter.name} of {function} must be C-contiguous")
        self._inner.call(function, *arguments)


def c_source(template: str, **context: int | str) -> str:
    """The C code that `load_library` compiles."""
    return render_c(_path_of(template), context)


@cache
def load_library(template: str, **context: int | str) -> Library:
    """Specialize a shipped template for `context` and this processor, through the cache."""
    library = compile_c(path := _path_of(template), context)
    # The signatures are those of the builds in float32.
    return library if context.get("real") == "double" else _CheckedLibrary(library, path)


def cpu_kernel(backend: BackendName, template: str, **context: int | str) -> Library | None:
    """A shipped template, compiled; or None where `backend` comes down to NumPy."""
    engine = Engine(backend).on_cpu()
    return engine.run(lambda chosen: None if chosen is NUMPY else load_library(template, **context))
