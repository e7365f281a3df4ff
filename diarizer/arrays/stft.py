"""Short-time spectra of several channels, a section at a time, and back to sound."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from diarizer.audio import RATE
from gmmspec.toolkit import Array, BackendName, cpu_kernel, default_threads


class Stft:
    """Frames of two hops under a sine window, padded to `size`. Frame n is centred n hops into the sound."""

    def __init__(self, hop: int, size: int, backend: BackendName = "auto") -> None:
        self.hop, self._size, self._backend, self.samples = hop, size, backend, 0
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
        """The sound under each section, (samples, channels), in one buffer that is used again and again."""
        buffer, filled = None, self.hop
        for chunk in self._padded(chunks):
            if buffer is None:
                buffer = np.zeros(((frames + 1) * self.hop, chunk.shape[1]), np.float32)
            while len(chunk):
                part, chunk = np.split(chunk, [len(buffer) - filled])
                buffer[filled : filled + len(part)] = part
                if (filled := filled + len(part)) == len(buffer):
                    yield buffer
                    buffer[: self.hop], filled = buffer[-self.hop :], self.hop
        if buffer is not None and filled > self.hop:
            yield buffer[:filled]

    def analyse(self, chunks: Iterable[Array], frames: int) -> Iterator[Array]:
        """From (samples, channels) to (bins, frames, channels). The last section may be shorter."""
        for sound in self._stretches(chunks, frames):
            spectra = np.empty((len(self.hertz), len(sound) // self.hop - 1, sound.shape[1]), np.complex64)
            shape = {"channels": sound.shape[1], "hop": self.hop, "size": self._size}
            if kernel := cpu_kernel(self._backend, "cpu/stft.c.j2", real="float", **shape):
                kernel.call("analyse", sound, spectra.shape[1], self._taper, spectra, default_threads())
            else:
                windows = sliding_window_view(sound, 2 * self.hop, axis=0)[:: self.hop]
                spectra[:] = np.fft.rfft(windows * self._taper, self._size).transpose(2, 0, 1)
            yield spectra

    def synthesise(self, sections: Iterable[Array]) -> Iterator[Array]:
        """From (bins, frames, outputs) that follow `analyse` to (outputs, samples), as long as the sound was."""
        tail: Array | float = 0.0
        start = -self.hop  # Of the next section's sound.
        for section in sections:
            frames = np.fft.irfft(section.T, self._size)[:, :, : 2 * self.hop] * self._taper
            hops, second_halves = frames[:, :, : self.hop].copy(), frames[:, :, self.hop :]
            hops[:, 0] += tail
            hops[:, 1:] += second_halves[:, :-1]
            yield hops.reshape(len(hops), -1)[:, max(-start, 0) : self.samples - start]
            tail, start = second_halves[:, -1], start + hops[0].size


def in_whole(spectra: Array, frames: int) -> Array:
    """Filled up with silence to a multiple of so many frames."""
    missing = -spectra.shape[1] % frames
    return np.pad(spectra, ((0, 0), (0, missing), (0, 0))) if missing else spectra


def phases_only(vectors: Array) -> Array:
    """Rows of unit length whose entries have one size, so that microphones need not be equally sensitive."""
    return np.asarray(
        vectors * (np.float32(vectors.shape[-1] ** -0.5) / (np.abs(vectors) + np.float32(1e-20)))
    )


def loudness(spectra: Array) -> Array:
    """The power in two channels, (bins, frames). Those of middling level are unlikely to be dead or hissing."""
    ranked = np.abs(spectra[::8, ::8]).sum(axis=(0, 1)).argsort()
    first, second = (spectra[:, :, channel] for channel in ranked[(len(ranked) - 1) // 2 :][:2])
    return np.asarray(np.abs(first) ** 2 + np.abs(second) ** 2)
