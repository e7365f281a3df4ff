"""From sound to frames: log mel energies and cepstra, 30 ms every 10 ms."""

from collections.abc import Iterable
from functools import cache
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from diarizer.audio import RATE
from gmmspec.toolkit import Array, BackendName, cpu_kernel, default_threads

HOP, WINDOW, BANDS = 160, 480, 64
FRAME_RATE = RATE // HOP
SILENCE = -30.0  # The log energy of digital silence.
_FFT = 512

# Spaced evenly in mel. Below 1 kHz they are narrow enough to show a voice's harmonics.
_EDGES = 700 * np.expm1(np.linspace(np.log1p(60 / 700), np.log1p(7600 / 700), BANDS + 2))
# Hann's window leaks little, so that an empty band looks empty.
_TAPER = np.hanning(WINDOW + 2)[1:-1].astype(np.float32)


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
    shape = {"window": WINDOW, "hop": HOP, "size": _FFT, "bands": BANDS}
    if kernel := cpu_kernel(backend, "cpu/filterbank.c.j2", real="float", **shape):
        result = np.empty(((len(sound) - WINDOW) // HOP + 1, BANDS), np.float32)
        kernel.call(
            "log_energies", sound, len(result), _TAPER, filters, spans, floor, result, default_threads()
        )
        return result
    spectra = np.fft.rfft(sliding_window_view(sound, WINDOW)[::HOP] * _TAPER, _FFT)[:, :-1]
    return np.asarray(np.log((spectra.real**2 + spectra.imag**2) @ filters.T + floor))


class Spectrogram:
    """Log mel energies, (frames, BANDS). Frame n is centred on the n-th 10 ms of the sound.

    Indexing gives float32. They are kept as 16-bit fixed point, so that ten hours take 460 MB.
    """

    _SCALE = np.float32(1 / 512)

    def __init__(self, chunks: Iterable[Array], backend: BackendName = "auto") -> None:
        pending = margin = np.zeros((WINDOW - HOP) // 2, np.float32)
        stored = bytearray()  # It grows in place, where joining arrays would need twice the memory.
        for chunk in chain(chunks, [margin]):
            pending = np.concatenate([pending, chunk], dtype=np.float32)
            if len(pending) >= WINDOW:
                energies = log_energies(pending, backend)
                stored += self.packed(energies).data
                pending = pending[len(energies) * HOP :]
        self._stored = np.frombuffer(stored, np.int16).reshape(-1, BANDS)

    @classmethod
    def packed(cls, energies: Array) -> Array:
        return np.asarray(energies.clip(SILENCE, 60) / cls._SCALE).astype(np.int16)

    @classmethod
    def over(cls, packed: Array) -> "Spectrogram":
        spectrogram = cls.__new__(cls)
        spectrogram._stored = packed
        return spectrogram

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, where: slice | Array | tuple[slice | Array, slice]) -> Array:
        return np.asarray(self._stored[where] * self._SCALE)

    def around(self, first: int, end: int, margin: int, bands: slice) -> Array:
        """Frames `first` to `end` and `margin` more on each side, repeating the recording's outermost."""
        inner = self[max(first - margin, 0) : end + margin, bands]
        missing = (max(margin - first, 0), max(end + margin - len(self), 0))
        return np.pad(inner, (missing, (0, 0)), mode="edge") if any(missing) else inner


class Floored(Spectrogram):
    """A view of whole frames, without the holes that codecs leave in them.

    At low bit rates bands come and go, and by so much that each pattern of them would pass for a speaker.
    """

    _DEPTH = 11  # In nats below the frame's strongest band.

    def __init__(self, spectrogram: Spectrogram) -> None:
        self._stored = spectrogram._stored

    def __getitem__(self, where: slice | Array | tuple[slice | Array, slice]) -> Array:
        energies = super().__getitem__(where)
        return np.asarray(np.maximum(energies, energies.max(axis=1, keepdims=True) - self._DEPTH))


def without_holes(spectrogram: Spectrogram, speech: Array) -> Spectrogram:
    """Floored if it has any. In natural sound, a band hardly ever moves 10 nats against the rest within 30 ms."""
    frames = np.flatnonzero(speech[:-3])
    frames = frames[:: len(frames) // 2000 + 1]
    changes = spectrogram[frames + 3] - spectrogram[frames]
    jumps = np.abs(changes - np.median(changes, axis=1, keepdims=True)).max(axis=1) > 10
    return Floored(spectrogram) if jumps.sum() > 0.04 * len(jumps) else spectrogram


@cache
def _cosines(bands: int, count: int) -> Array:
    angles = np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(1, count + 1))
    return np.asarray(np.cos(angles) * np.sqrt(2 / bands), np.float32)


def cepstra(energies: Array, count: int) -> Array:
    """Cepstral coefficients 1 to `count`. The 0th, loudness, says little about who speaks."""
    return np.asarray(energies @ _cosines(energies.shape[1], count))


def deltas(features: Array) -> Array:
    """Slopes over five frames. The result lacks the first two and the last two."""
    return np.asarray((features[3:-1] - features[1:-3] + 2 * (features[4:] - features[:-4])) / 10)


def running_mean(values: Array, width: int) -> Array:
    """Over an odd number of neighbouring rows, repeating the outermost."""
    padded = values.take(np.arange(-(width // 2), len(values) + width // 2), axis=0, mode="clip")
    windows = np.ndarray(
        (*values.shape, width), padded.dtype, padded, 0, (*padded.strides, padded.strides[0])
    )
    return np.asarray(np.einsum("...i->...", windows) / width, np.float32)


def gaussianize(features: Array) -> Array:
    """Warp each dimension by rank, so that it is standard normal over the recording."""
    from scipy.special import ndtri

    quantiles = ndtri((np.arange(len(features)) + 0.5) / len(features))
    warped = np.empty(features.shape, np.float32)
    for dimension, column in enumerate(features.T):
        order = np.argsort(column)
        # Equal values get equal ranks, or a constant column would turn into a clock.
        ranked = column[order]
        firsts = np.flatnonzero(np.diff(ranked, prepend=-np.inf))
        counts = np.diff(firsts, append=len(ranked))
        warped[order, dimension] = quantiles[firsts + counts // 2].repeat(counts)
    return warped
