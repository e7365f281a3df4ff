"""A segmenter of the user's own."""

from typing import Protocol

import numpy as np

from diarizer.features import Features
from gmmspec import Array


class Segmenter(Protocol):
    def __call__(self, features: Features, /) -> Array:
        """A boolean for each of `features.frames`, true where somebody speaks."""


def checked_speech(segmenter: Segmenter, features: Features) -> Array:
    """What the segmenter returns, if that is what it should return."""
    speech = segmenter(features)
    if not (isinstance(speech, np.ndarray) and speech.dtype == bool and speech.shape == (features.frames,)):
        is_array = isinstance(speech, np.ndarray)
        found = f"{speech.dtype} of shape {speech.shape}" if is_array else f"a {type(speech).__name__}"
        raise ValueError(
            f"a segmenter must return a NumPy array of {features.frames} booleans, one for each frame; got {found}"
        )
    return speech
