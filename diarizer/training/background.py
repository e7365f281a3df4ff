"""Training the mixtures that voices are adapted from."""

from collections.abc import Callable, Sequence

import numpy as np

from diarizer.features import Spectrogram
from diarizer.features.views import speaker_frames
from diarizer.training import simulate
from gmmspec import GMM, Array

_FIRST_COMPONENTS, _UNIVERSAL_COMPONENTS = 64, 256


def train_background(frames_under: Callable[[GMM | None], list[Array]], components: int) -> GMM:
    """`frames_under` gives each recording's frames. A first, small mixture serves it to take the microphones out."""
    gmm = None
    for size in (_FIRST_COMPONENTS, components):
        frames = np.concatenate(frames_under(gmm))
        gmm = GMM(size, frames.shape[1], reg_covar=1e-3).train(frames, 8, solver="fast")
    assert gmm
    return gmm


def train_universal_background(speech: Sequence[Array]) -> GMM:
    """That of the wide view, from clean recordings."""
    clean = [(Spectrogram([0.05 * sound]), simulate.audible(sound)) for sound in speech]
    return train_background(
        lambda gmm: [speaker_frames(spectrogram, flags, gmm) for spectrogram, flags in clean if flags.any()],
        _UNIVERSAL_COMPONENTS,
    )
