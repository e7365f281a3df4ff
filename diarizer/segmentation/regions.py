"""Speech regions that are known beforehand."""

import numpy as np

from diarizer.features import FRAME_RATE
from diarizer.result import warn
from diarizer.settings import Spans
from gmmspec import Array


def known_speech(spans: Spans, name: str, frames: int) -> Array:
    """A flag for each frame, from starts and ends in seconds."""
    speech, last, duration = np.zeros(frames, bool), 0.0, frames / FRAME_RATE
    for start, end in spans:
        speech[round(start * FRAME_RATE) : round(end * FRAME_RATE)] = True
        last = max(last, end)
    if last > duration + 1:
        warn(f"{name}: the speech regions run to {last:.1f} s, but the recording ends at {duration:.1f} s")
    return speech
