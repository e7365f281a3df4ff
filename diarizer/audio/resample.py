"""Bringing decoded sound to one rate, on a player's timeline."""

from collections.abc import Iterator
from math import inf

import av
import numpy as np

from diarizer.audio.recording import refuse_if_too_long
from diarizer.audio.samples import CHUNK_SAMPLES
from gmmspec import Array

_LEAST_GAP = 0.1  # Seconds. Timestamps jitter by less than this.


def drained(resampler: av.AudioResampler | None, frame: av.AudioFrame | None) -> Iterator[Array]:
    for done in resampler.resample(frame) if resampler else []:
        yield done.to_ndarray().reshape(done.samples, -1)


def resampled(
    frames: Iterator[tuple[float | None, av.AudioFrame]], name: str, chunk: int, rate: int
) -> Iterator[Array]:
    """(samples, channels) at `rate`. Where the timestamps jump ahead, a player is silent, and so is this."""
    resampler, kind, clock = None, None, 0.0
    for time, frame in frames:
        gap = time - clock if time is not None and _LEAST_GAP < time - clock < inf else 0
        clock += gap + frame.samples / frame.sample_rate
        refuse_if_too_long(clock, name)
        # Files that were joined can change their rate or channels on the way.
        if gap or kind != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):
            yield from drained(resampler, None)
            resampler = av.AudioResampler("flt", frame.layout, rate, frame_size=chunk)
            for left in range(round(gap * rate), 0, -CHUNK_SAMPLES):
                yield np.zeros((min(left, CHUNK_SAMPLES), frame.layout.nb_channels), np.float32)
        frame.pts = None
        yield from drained(resampler, frame)
    yield from drained(resampler, None)
