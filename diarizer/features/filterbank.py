"""From sound to log mel energies, of 30 ms every 10 ms."""

from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from diarizer.audio import RATE
from gmmspec import (
    TEMPLATES,
    Array,
    BackendName,
    Constant,
    In,
    Kernel,
    Out,
    Problem,
    Scalar,
    Size,
    Template,
    cpu_backend,
)

HOP, FRAME_SAMPLES = 160, 480  # In samples: from one frame to the next, and the length of one.
BANDS = 64
FRAME_RATE = RATE // HOP
SILENCE = -30.0  # The log energy of digital silence.
_FFT = 512
# Spaced evenly in mel. Below 1 kHz they are narrow enough to show a voice's harmonics.
_EDGES = 700 * np.expm1(np.linspace(np.log1p(60 / 700), np.log1p(7600 / 700), BANDS + 2))
# Hann's window leaks little, so that an empty band looks empty.
_TAPER = np.hanning(FRAME_SAMPLES + 2)[1:-1].astype(np.float32)


def bands_between(low: float, high: float) -> slice:
    """The bands whose centres lie between two frequencies."""
    return slice(*np.searchsorted(_EDGES[1:-1], [low, high]).tolist())


@cache
def _mel_filters() -> tuple[Array, Array]:
    """Triangles, (BANDS, bins), and the first and end bin of each."""
    hertz = np.fft.rfftfreq(_FFT, 1 / RATE)[:-1]
    triangles = [np.interp(hertz, _EDGES[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    spans = [np.flatnonzero(triangle)[[0, -1]] + np.array([0, 1]) for triangle in triangles]
    return np.array(triangles, np.float32), np.array(spans, np.int64)


def _reference(signal: Array, hop: int, taper: Array, filters: Array, bins: Array, floor: float) -> Array:
    windows = sliding_window_view(signal, len(taper))[::hop]
    spectra = np.fft.rfft(windows * taper, 2 * filters.shape[1])[:, :-1]
    return np.asarray(np.log((spectra.real**2 + spectra.imag**2) @ filters.T + floor))


def _arguments(sound: Array) -> tuple[Any, ...]:
    return sound, HOP, _TAPER, *_mel_filters(), float(np.exp(SILENCE))


def _example(problem: Problem) -> tuple[Any, ...]:
    samples = FRAME_SAMPLES + (problem.frames - 1) * HOP
    return _arguments(np.random.default_rng(0).standard_normal(samples, np.float32))


FILTERBANK = Kernel(
    "filterbank",
    signature=[
        In("signal", "float32", "samples"),
        Constant("hop"),
        Constant("window"),
        Constant("bands"),
        Constant("size", lambda sizes: 2 * sizes["frequencies"]),  # Of the FFT.
        Size("count", lambda sizes: (sizes["samples"] - sizes["window"]) // sizes["hop"] + 1),
        In("taper", "float32", "window"),
        In("filters", "float32", "bands", "frequencies"),
        In("bins", "int64", "bands", 2),
        Scalar("floor"),
        Out("out", "float32", "count", "bands"),
    ],
    templates=[Template("openmp", TEMPLATES / "cpu/signal/filterbank.c.j2", function="log_energies")],
    reference=_reference,
    example=_example,
    key=(None, None, "count"),
    shapes=[(1, 1, 1000)],
    version=1,
    tested=True,
)


def log_energies(sound: Array, backend: BackendName) -> Array:
    """From float32 samples to (frames, BANDS)."""
    return np.asarray(FILTERBANK(*_arguments(sound), backend=cpu_backend(backend)))
