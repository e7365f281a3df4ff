"""Samples that arrive in pieces of any size, turned into what the audio reader gives."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from numpy.typing import ArrayLike

from diarizer.audio.channels import mix, polarities
from diarizer.audio.recording import MOST_CHANNELS, RATE
from diarizer.audio.resample import drained
from diarizer.audio.samples import as_float, as_frame, check_rate, finite
from gmmspec import Array

ENCODINGS: dict[str, np.dtype[Any]] = {"s16le": np.dtype("<i2"), "f32le": np.dtype("<f4")}
_PIECE_SECONDS = 10


class Converter:
    def __init__(self, sample_rate: float, channels: int, encoding: str = "s16le") -> None:
        if not (isinstance(channels, int | np.integer) and 0 < channels <= MOST_CHANNELS):
            raise ValueError(f"channels must be a whole number from 1 to {MOST_CHANNELS}, got {channels}")
        if encoding not in ENCODINGS:
            raise ValueError(f"the encoding must be {' or '.join(ENCODINGS)}, got {encoding[:40]!r}")
        self._rate, self._channels, self._dtype = check_rate(sample_rate), channels, ENCODINGS[encoding]
        self._resampler = None if self._rate == RATE else av.AudioResampler("flt", "mono", RATE)
        self._split_sample, self._signs = b"", np.ones(channels, np.float32)
        self._unjudged: list[Array] = []
        self._unjudged_samples = 0
        self.bytes_per_second = self._rate * channels * self._dtype.itemsize

    def _shaped(self, samples: ArrayLike | bytes) -> Array:
        if isinstance(samples, bytes | bytearray | memoryview):
            content = self._split_sample + bytes(samples)
            whole = len(content) - len(content) % (self._channels * self._dtype.itemsize)
            self._split_sample = content[whole:]
            return np.frombuffer(content[:whole], self._dtype).reshape(-1, self._channels)
        array = np.asarray(samples)
        array = (
            array.reshape(-1, self._channels)
            if array.ndim == 1 and (self._channels == 1 or not array.size)
            else array
        )
        if array.shape[1:] != (self._channels,) or array.dtype.kind not in "iuf":
            raise ValueError(
                f"samples must be numbers of shape (samples, {self._channels}), got {array.shape}"
            )
        return array

    def _update_signs(self, part: Array) -> None:
        """A few samples cannot show whether a channel is upside down, so they are gathered."""
        self._unjudged.append(part)
        self._unjudged_samples += len(part)
        if self._unjudged_samples >= self._rate // 20:
            self._signs = polarities(np.concatenate(self._unjudged), self._signs)
            self._unjudged, self._unjudged_samples = [], 0

    def convert(self, samples: ArrayLike | bytes) -> Iterator[Array]:
        array, step = self._shaped(samples), _PIECE_SECONDS * self._rate
        for first in range(0, len(array), step):
            part = finite(as_float(array[first : first + step]))
            if self._channels > 1:
                self._update_signs(part)
            sound = mix(part, self._signs)
            if self._resampler:
                yield from (
                    done[:, 0]
                    for done in drained(self._resampler, as_frame(sound[:, None], self._rate, "mono"))
                )
            else:
                yield sound

    def drain(self) -> Array:
        """What the resampler has held back."""
        rest, self._resampler = [done[:, 0] for done in drained(self._resampler, None)], None
        return np.concatenate([np.zeros(0, np.float32), *rest])
