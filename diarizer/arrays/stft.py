"""Short-time spectra of several channels, a section at a time, and back to sound."""

from collections.abc import Iterable, Iterator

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
    Size,
    Template,
    cpu_backend,
)


def _sine_window(hop: int) -> Array:
    return np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)


def _reference(sound: Array, taper: Array, size: int) -> Array:
    """From (samples, channels) to (bins, frames, channels). Frames overlap by half, and are padded to `size`."""
    windows = sliding_window_view(sound, len(taper), axis=0)[:: len(taper) // 2]
    return np.asarray(np.fft.rfft(windows * taper, size).transpose(2, 0, 1))


def _bin_count(sizes: dict[str, int]) -> int:
    size, window = sizes["size"], sizes["window"]
    if window % 2 or size < max(window, 4) or size.bit_count() != 1:
        raise ValueError(
            f"the taper must be even, and the size a power of two that holds it; got {window} and {size}"
        )
    return size // 2 + 1


def _example(problem: Problem) -> tuple[Array, Array, int]:
    (_, channels, frames), hop = problem.sizes, 250
    sound = np.random.default_rng(0).standard_normal(((frames + 1) * hop, channels), np.float32)
    return sound, _sine_window(hop), 512


STFT = Kernel(
    "stft",
    signature=[
        In("sound", "float32", "samples", "channels"),
        Constant("channels"),
        Constant("hop", lambda sizes: sizes["window"] // 2),
        Size("frames", lambda sizes: sizes["samples"] // sizes["hop"] - 1),
        In("taper", "float32", "window"),
        Constant("size"),
        Constant("bins", _bin_count),
        Out("out", "complex64", "bins", "frames", "channels"),
    ],
    templates=[Template("openmp", TEMPLATES / "cpu/signal/stft.c.j2", function="analyse")],
    reference=_reference,
    example=_example,
    key=(None, "channels", "frames"),
    shapes=[(1, 8, 256)],
    version=1,
    tested=True,
)


class Stft:
    """Frames of two hops under a sine window, padded to `size`. Frame n is centred n hops into the sound."""

    def __init__(self, hop: int, size: int, backend: BackendName = "auto") -> None:
        self.hop, self._size, self._backend, self.samples = hop, size, backend, 0
        self.hertz = np.fft.rfftfreq(size, 1 / RATE)
        self._taper = _sine_window(hop)
        # The sound under one section, (samples, channels), of which so many samples have come.
        self._buffer: Array | None = None
        self._filled = hop

    def _spectra(self, sound: Array) -> Array:
        return np.asarray(STFT(sound, self._taper, self._size, backend=cpu_backend(self._backend)))

    def _fill(self, buffer: Array, chunk: Array) -> Iterator[Array]:
        while len(chunk):
            part, chunk = np.split(chunk, [len(buffer) - self._filled])
            buffer[self._filled : self._filled + len(part)] = part
            self._filled += len(part)
            if self._filled == len(buffer):
                yield self._spectra(buffer)
                buffer[: self.hop], self._filled = buffer[-self.hop :], self.hop

    def feed(self, chunk: Array, frames: int) -> Iterator[Array]:
        """Take (samples, channels), and give each section of (bins, frames, channels) that this completes."""
        if self._buffer is None:
            self._buffer = np.zeros(((frames + 1) * self.hop, chunk.shape[1]), np.float32)
        self.samples += len(chunk)
        return self._fill(self._buffer, chunk)

    def flush(self) -> Iterator[Array]:
        """The remaining sections, of which the last may be shorter."""
        if self._buffer is None:
            return
        # With this at the end, every sample lies under two frames.
        silence = np.zeros((self.hop + -self.samples % self.hop, self._buffer.shape[1]), np.float32)
        yield from self._fill(self._buffer, silence)
        if self._filled > self.hop:
            yield self._spectra(self._buffer[: self._filled])

    def analyse(self, chunks: Iterable[Array], frames: int) -> Iterator[Array]:
        """All sections of a whole sound."""
        for chunk in chunks:
            yield from self.feed(chunk, frames)
        yield from self.flush()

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


def padded_to_multiple(spectra: Array, frames: int) -> Array:
    """Filled up with silence to a multiple of so many frames."""
    missing = -spectra.shape[1] % frames
    return np.pad(spectra, ((0, 0), (0, missing), (0, 0))) if missing else spectra


def phases_only(vectors: Array) -> Array:
    """Rows of unit length whose entries have one size, so that microphones need not be equally sensitive."""
    return np.asarray(
        vectors * (np.float32(vectors.shape[-1] ** -0.5) / (np.abs(vectors) + np.float32(1e-20)))
    )


def random_unit_vectors(rng: "np.random.Generator", *shape: int) -> Array:
    """Complex ones, along the last axis, for the kernels' examples."""
    vectors = rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def loudness(spectra: Array) -> Array:
    """The power in two channels, (bins, frames). Those of middling level are unlikely to be dead or hissing."""
    ranked = np.abs(spectra[::8, ::8]).sum(axis=(0, 1)).argsort()
    first, second = (spectra[:, :, channel] for channel in ranked[(len(ranked) - 1) // 2 :][:2])
    return np.asarray(np.abs(first) ** 2 + np.abs(second) ** 2)
