"""Training the mixture that enrolled voices are adapted from."""

from collections.abc import Sequence

import numpy as np

from diarizer.features import Spectrogram
from diarizer.recognition.speakers import speaker_frames
from diarizer.training import simulate
from gmmspec import GMM, Array

_BACKGROUND_COMPONENTS = 256


def train_universal_background(speech: Sequence[Array]) -> GMM:
    """The background for speaker recognition. A first, small mixture serves to take the microphones out."""
    clean = [(Spectrogram([0.05 * sound]), simulate.audible(sound)) for sound in speech]
    gmm = None
    for components in (64, _BACKGROUND_COMPONENTS):
        frames = np.concatenate(
            [speaker_frames(spectrogram, flags, gmm) for spectrogram, flags in clean if flags.any()]
        )
        gmm = GMM(components, frames.shape[1], reg_covar=1e-3).train(frames, 8, solver="fast")
    assert gmm
    return gmm
