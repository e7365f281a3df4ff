"""A whole recording's log mel energies, stored compactly."""

from collections.abc import Iterable

import numpy as np

from diarizer.features.filterbank import BANDS, FRAME_SAMPLES, HOP, SILENCE, log_energies
from gmmspec import Array, BackendName


class Spectrogram:
    """Log mel energies, (frames, BANDS). Frame n is centred on the n-th 10 ms of the sound.

    Indexing gives float32. They are kept as 16-bit fixed point, so that ten hours take 460 MB.
    """

    _SCALE = np.float32(1 / 512)

    def __init__(self, chunks: Iterable[Array], backend: BackendName = "auto") -> None:
        growing = GrowingSpectrogram(backend)
        for chunk in chunks:
            growing.add(chunk)
        self._stored: Array = growing.finished()._stored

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


class GrowingSpectrogram:
    """It takes the sound chunk by chunk, so that several can be made in one reading."""

    _MARGIN = np.zeros((FRAME_SAMPLES - HOP) // 2, np.float32)

    def __init__(self, backend: BackendName) -> None:
        self._backend, self._pending = backend, self._MARGIN
        self._stored = bytearray()  # It grows in place, where joining arrays would need twice the memory.

    def add(self, chunk: Array) -> None:
        self._pending = np.concatenate([self._pending, chunk], dtype=np.float32)
        if len(self._pending) >= FRAME_SAMPLES:
            energies = log_energies(self._pending, self._backend)
            self._stored += Spectrogram.packed(energies).data
            self._pending = self._pending[len(energies) * HOP :]

    def finished(self) -> Spectrogram:
        self.add(self._MARGIN)
        return Spectrogram.over(np.frombuffer(self._stored, np.int16).reshape(-1, BANDS))


class _Checked(Spectrogram):
    """A view of a spectrogram that has been searched for holes, and need not be again."""

    def __init__(self, spectrogram: Spectrogram) -> None:
        self._stored = spectrogram._stored


class Floored(_Checked):
    """A view of whole frames, without the holes that codecs leave in them.

    At low bit rates bands come and go, and by so much that each pattern of them would pass for a speaker.
    """

    _DEPTH = 11  # In nats below the frame's strongest band.

    def __getitem__(self, where: slice | Array | tuple[slice | Array, slice]) -> Array:
        energies = super().__getitem__(where)
        return np.asarray(np.maximum(energies, energies.max(axis=1, keepdims=True) - self._DEPTH))


def without_holes(spectrogram: Spectrogram, speech: Array) -> Spectrogram:
    """Floored if it has any. In natural sound, a band hardly ever moves 10 nats against the rest within 30 ms."""
    if isinstance(spectrogram, _Checked):
        return spectrogram
    frames = np.flatnonzero(speech[:-3])
    frames = frames[:: len(frames) // 2000 + 1]
    changes = spectrogram[frames + 3] - spectrogram[frames]
    jumps = np.abs(changes - np.median(changes, axis=1, keepdims=True)).max(axis=1) > 10
    return Floored(spectrogram) if jumps.sum() > 0.04 * len(jumps) else _Checked(spectrogram)
