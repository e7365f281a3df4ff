"""The features of each frame from which voices are told apart."""

from functools import cache
from typing import NamedTuple

import numpy as np

from diarizer.features.cepstral import cepstra, deltas
from diarizer.features.spectrogram import Spectrogram
from diarizer.features.windows import running_mean
from gmmspec import Array

VOICE_CEPSTRA = 32
_SLOPES, _SHAPE_CEPSTRA, _SHAPE_SLOPES, _RIPPLE_BANDS = 12, 12, 4, 24
MARGIN = 32  # The frames of context that a frame's features need on each side.


class VoiceFeatures(NamedTuple):
    """Per frame. `spectral` is relative loudness, cepstra and slopes."""

    spectral: Array
    ripple: Array

    def coarse(self, count: int) -> Array:
        """`spectral` with only the first `count` cepstra."""
        return np.delete(self.spectral, slice(1 + count, -_SLOPES), axis=1)

    def shape(self) -> Array:
        """The part of `spectral` that says more about the sound than about the speaker."""
        return np.hstack(
            [self.spectral[:, : 1 + _SHAPE_CEPSTRA], self.spectral[:, -_SLOPES:][:, :_SHAPE_SLOPES]]
        )


@cache
def _ripple_filter() -> Array:
    """Each low band less the mean of the seven around it."""
    unit = np.eye(_RIPPLE_BANDS + 3, dtype=np.float32)
    return np.ascontiguousarray((unit - running_mean(unit, 7)).T[:, :_RIPPLE_BANDS])


def mean_cepstrum(spectrogram: Spectrogram, speech: Array) -> Array:
    frames = np.flatnonzero(speech)
    mean = spectrogram[frames[:: len(frames) // 100_000 + 1]].mean(axis=0, dtype=float)
    return np.asarray(cepstra(mean[None], VOICE_CEPSTRA)[0], np.float32)


def voice_features(spectrogram: Spectrogram, first: int, end: int, offset: Array) -> VoiceFeatures:
    """Of the frames from `first` to `end`, with `offset` taken from the cepstra."""
    return features_of(spectrogram.around(first, end, MARGIN, slice(None)), offset)


def features_of(energies: Array, offset: Array) -> VoiceFeatures:
    """Of all but `MARGIN` frames at each end."""
    inner = slice(MARGIN, -MARGIN)
    loudness = energies @ np.full((energies.shape[1], 1), 1 / energies.shape[1], np.float32)
    static = np.hstack([loudness, cepstra(energies, VOICE_CEPSTRA) - offset])
    slopes = deltas(static[MARGIN - 2 : 2 - MARGIN, :_SLOPES])
    static[:, :1] -= running_mean(loudness, 2 * MARGIN - 3)
    ripple = energies[inner, : _RIPPLE_BANDS + 3] @ _ripple_filter()
    ripple /= np.sqrt(np.einsum("ij,ij->i", ripple, ripple) / _RIPPLE_BANDS + 0.3)[:, None]
    return VoiceFeatures(np.hstack([static[inner], slopes]), ripple)
