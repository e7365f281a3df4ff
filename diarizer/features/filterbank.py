"""From sound to log mel energies, of 30 ms every 10 ms."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from diarizer.audio import RATE
from gmmspec import Array, BackendName, default_threads
from gmmspec.toolkit import cpu_kernel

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


def log_energies(sound: Array, backend: BackendName) -> Array:
    (filters, spans), floor = _mel_filters(), float(np.exp(SILENCE))
    shape = {"window": FRAME_SAMPLES, "hop": HOP, "size": _FFT, "bands": BANDS}
    if kernel := cpu_kernel(backend, "cpu/filterbank.c.j2", real="float", **shape):
        result = np.empty(((len(sound) - FRAME_SAMPLES) // HOP + 1, BANDS), np.float32)
        kernel.call(
            "log_energies", sound, len(result), _TAPER, filters, spans, floor, result, default_threads()
        )
        return result
    spectra = np.fft.rfft(sliding_window_view(sound, FRAME_SAMPLES)[::HOP] * _TAPER, _FFT)[:, :-1]
    return np.asarray(np.log((spectra.real**2 + spectra.imag**2) @ filters.T + floor))
