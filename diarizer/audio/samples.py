"""Samples in NumPy arrays: checking them, scaling them, and handing them to FFmpeg."""

from collections.abc import Iterator

import av
import numpy as np

from diarizer.audio.recording import MOST_CHANNELS, RATE, refuse_if_too_long
from gmmspec import Array

CHUNK_SAMPLES = 10 * RATE


def check_rate(rate: float | None) -> int:
    if rate is None or not (1000 <= rate <= 1e6 and rate == int(rate)):
        raise ValueError(f"an array of samples needs its sample_rate, a whole number of hertz; got {rate}")
    return int(rate)


def as_float(samples: Array) -> Array:
    """Integers are scaled to run from -1 to 1."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32)
    low, high = np.iinfo(samples.dtype).min, np.iinfo(samples.dtype).max + 1
    # Wide integers are mostly Python's, holding 16-bit samples.
    scale = 2 / (high - low) if samples.dtype.itemsize < 8 else 2**-15
    return np.asarray((samples.astype(np.float32) - np.float32((low + high) / 2)) * np.float32(scale))


def finite(samples: Array) -> Array:
    if -1e6 < samples.min() <= samples.max() < 1e6:
        return samples
    return np.asarray(np.nan_to_num(samples, posinf=0, neginf=0).clip(-1e10, 1e10))


def as_frame(samples: Array, rate: int, layout: str | None = None) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(
        samples.reshape(1, -1), "flt", layout or f"{samples.shape[1]} channels"
    )
    frame.sample_rate = rate
    return frame


def samples_by_channels(samples: Array) -> Array:
    """As (samples, channels). The longer axis is taken for time."""
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "iuf" or not samples.size:
        raise ValueError(
            f"samples must be numbers of shape (samples,) or (samples, channels), got {samples.shape}"
        )
    if samples.ndim == 1 or len(samples) < samples.shape[1]:
        samples = np.atleast_2d(samples).T
    if samples.shape[1] > MOST_CHANNELS:
        raise ValueError(f"an array of shape {samples.shape} has more than {MOST_CHANNELS} channels")
    return samples


def array_frames(samples: Array, sample_rate: float | None) -> Iterator[tuple[None, av.AudioFrame]]:
    rate, samples = check_rate(sample_rate), samples_by_channels(samples)
    refuse_if_too_long(len(samples) / rate, "the array")
    for first in range(0, len(samples), CHUNK_SAMPLES):
        yield None, as_frame(as_float(samples[first : first + CHUNK_SAMPLES]), rate)
