"""Short-time spectra of several channels, a section at a time, and back to sound."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from diarizer.audio import RATE
from gmmspec.toolkit import Array, default_threads


class Stft:
    """Frames of two hops under a sine window, padded to `size`. Frame n is centred n hops into the sound."""

    def __init__(self, hop: int, size: int) -> None:
        self.hop, self._size, self.samples = hop, size, 0
        self.hertz = np.fft.rfftfreq(size, 1 / RATE)
        self._taper = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)

    def _padded(self, chunks: Iterable[Array]) -> Iterator[Array]:
        """With silence at the end, so that every sample lies under two frames."""
        chunk = None
        for chunk in chunks:
            self.samples += len(chunk)
            yield chunk
        if chunk is not None:
            yield np.zeros((self.hop + -self.samples % self.hop, chunk.shape[1]), np.float32)

    def _stretches(self, chunks: Iterable[Array], frames: int) -> Iterator[Array]:
        """The sound under each section, (channels, samples), in one buffer that is used again and again."""
        buffer, filled = None, self.hop
        for chunk in self._padded(chunks):
            if buffer is None:
                buffer = np.zeros((chunk.shape[1], (frames + 1) * self.hop), np.float32)
            while len(chunk):
                part, chunk = np.split(chunk, [buffer.shape[1] - filled])
                buffer[:, filled : filled + len(part)] = part.T
                if (filled := filled + len(part)) == buffer.shape[1]:
                    yield buffer
                    buffer[:, : self.hop], filled = buffer[:, -self.hop :], self.hop
        if buffer is not None and filled > self.hop:
            yield buffer[:, :filled]

    def analyse(self, chunks: Iterable[Array], frames: int) -> Iterator[Array]:
        """From (samples, channels) to (channels, frames, bins). The last section may be shorter."""
        from scipy.fft import rfft  # NumPy's is several times slower on many short rows.

        padded = None
        for sound in self._stretches(chunks, frames):
            windows = sliding_window_view(sound, 2 * self.hop, axis=1)[:, :: self.hop]
            padded = np.zeros((len(sound), frames, self._size), np.float32) if padded is None else padded
            np.multiply(windows, self._taper, out=padded[:, : windows.shape[1], : 2 * self.hop])
            yield rfft(padded[:, : windows.shape[1]], workers=default_threads())

    def synthesise(self, sections: Iterable[Array]) -> Iterator[Array]:
        """From (outputs, frames, bins) that follow `analyse` to (outputs, samples), as long as the sound was."""
        from scipy.fft import irfft

        tail: Array | float = 0.0
        start = -self.hop  # Of the next section's sound.
        for section in sections:
            frames = irfft(section, self._size)[:, :, : 2 * self.hop] * self._taper
            hops, second_halves = frames[:, :, : self.hop].copy(), frames[:, :, self.hop :]
            hops[:, 0] += tail
            hops[:, 1:] += second_halves[:, :-1]
            yield hops.reshape(len(hops), -1)[:, max(-start, 0) : self.samples - start]
            tail, start = second_halves[:, -1], start + hops[0].size


def phases_only(vectors: Array) -> Array:
    """Rows of unit length whose entries have one size, so that microphones need not be equally sensitive."""
    return np.asarray(
        vectors * (np.float32(vectors.shape[-1] ** -0.5) / (np.abs(vectors) + np.float32(1e-20)))
    )


def loudness(spectra: Array) -> Array:
    """The power in two of the channels, (frames, bins). All of them would cost more and tell little more."""
    first, second = spectra[0], spectra[len(spectra) // 2]
    return np.asarray(np.abs(first) ** 2 + np.abs(second) ** 2)
