"""What a voice sounds like, as a vector that adds up over frames.

Two background mixtures sort the frames: one by the broad shape of the spectrum, which follows what is
said, and one by its harmonic ripple, which follows the pitch. A block's statistics are the counts in
both and the sums of the features in the first. A trained projection keeps the directions in which
speakers differ more than one speaker varies.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from diarizer.features import FRAME_RATE, Spectrogram, cepstra, deltas, running_mean, without_holes
from gmmspec import GMM
from gmmspec.toolkit import Array

BLOCK = FRAME_RATE // 4
# Embeddings are scaled so that one voice's mean over this many frames has unit variance.
WINDOW = 2 * FRAME_RATE

_CEPSTRA = 32
_SLOPES, _SHAPE_CEPSTRA, _SHAPE_SLOPES, _RIPPLE_BANDS = 12, 12, 4, 24
MARGIN = 32
_SECTION = 240 * BLOCK


class Features(NamedTuple):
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


class Blocks(NamedTuple):
    """The quarter seconds that hold speech."""

    positions: Array  # In blocks from the start.
    lengths: Array  # Of the speech in each, in windows.
    sums: Array  # Of the embeddings, in windows; (blocks, rank).


@cache
def _ripple_filter() -> Array:
    """Each low band less the mean of the seven around it."""
    unit = np.eye(_RIPPLE_BANDS + 3, dtype=np.float32)
    return np.ascontiguousarray((unit - running_mean(unit, 7)).T[:, :_RIPPLE_BANDS])


def mean_cepstrum(spectrogram: Spectrogram, speech: Array) -> Array:
    frames = np.flatnonzero(speech)
    mean = spectrogram[frames[:: len(frames) // 100_000 + 1]].mean(axis=0, dtype=float)
    return np.asarray(cepstra(mean[None], _CEPSTRA)[0], np.float32)


def voice_features(spectrogram: Spectrogram, first: int, end: int, offset: Array) -> Features:
    """Of the frames from `first` to `end`, with `offset` taken from the cepstra."""
    return features_of(spectrogram.around(first, end, MARGIN, slice(None)), offset)


def features_of(energies: Array, offset: Array) -> Features:
    """Of all but `MARGIN` frames at each end."""
    inner = slice(MARGIN, -MARGIN)
    loudness = energies @ np.full((energies.shape[1], 1), 1 / energies.shape[1], np.float32)
    static = np.hstack([loudness, cepstra(energies, _CEPSTRA) - offset])
    slopes = deltas(static[MARGIN - 2 : 2 - MARGIN, :_SLOPES])
    static[:, :1] -= running_mean(loudness, 2 * MARGIN - 3)
    ripple = energies[inner, : _RIPPLE_BANDS + 3] @ _ripple_filter()
    ripple /= np.sqrt(np.einsum("ij,ij->i", ripple, ripple) / _RIPPLE_BANDS + 0.3)[:, None]
    return Features(np.hstack([static[inner], slopes]), ripple)


@dataclass(frozen=True)
class Background:
    """The two mixtures, and the mean and deviation of the spectral features in each component of the first."""

    shapes: GMM
    pitches: GMM
    means: Array
    deviations: Array

    def statistics(self, features: Features, counted: Array) -> Array:
        """A row for each row of `counted`, which flags the frames of consecutive blocks of one length."""
        flags = counted.astype(np.float32)[:, :, None]
        posteriors = self.shapes.posteriors(features.shape()).reshape(*counted.shape, -1)
        values = np.concatenate([flags, features.spectral.reshape(*counted.shape, -1) * flags], axis=2)
        sums = posteriors.transpose(0, 2, 1) @ values
        sums[:, :, 1:] -= sums[:, :, :1] * self.means
        sums *= (
            np.pad(1 / self.deviations, ((0, 0), (1, 0)), constant_values=1)
            / _root_weights(self.shapes)[:, None]
        )
        pitches = flags.transpose(0, 2, 1) @ self.pitches.posteriors(features.ripple).reshape(
            *counted.shape, -1
        )
        return np.hstack([sums.reshape(len(sums), -1), pitches[:, 0] / _root_weights(self.pitches)])


def _root_weights(gmm: GMM) -> Array:
    return np.sqrt(gmm.weights + 1e-5).astype(np.float32)


@dataclass(frozen=True)
class VoiceSpace:
    """`projection` is (statistics, rank), and `spread` the variance between speakers along each direction."""

    background: Background
    projection: Array
    spread: Array

    def project(self, features: Features, counted: Array) -> Array:
        """The sums of blocks, given as for `Background.statistics`."""
        return np.asarray(self.background.statistics(features, counted) @ self.projection / WINDOW)

    def embed(self, spectrogram: Spectrogram, speech: Array, offset: Array | None = None) -> Blocks:
        """The blocks of a recording, given a flag for each frame. There must be some speech.

        `offset` is taken from the cepstra, by default their mean.
        """
        flags = np.pad(speech, (0, -len(speech) % BLOCK)).reshape(-1, BLOCK)
        positions, spectrogram = np.flatnonzero(flags.any(axis=1)), without_holes(spectrogram, speech)
        offset = mean_cepstrum(spectrogram, speech) if offset is None else offset
        sums, done = np.empty((len(positions), len(self.spread)), np.float32), 0
        for part in self._sections(spectrogram, flags, offset):
            sums[done : (done := done + len(part))] = part
        return Blocks(positions, (flags.sum(axis=1)[positions] / WINDOW).astype(np.float32), sums)

    def _sections(self, spectrogram: Spectrogram, flags: Array, offset: Array) -> Iterator[Array]:
        for first in range(0, flags.size, _SECTION):
            counted = flags[first // BLOCK : (first + _SECTION) // BLOCK]
            if (spoken := counted.any(axis=1)).any():
                features = voice_features(spectrogram, first, first + counted.size, offset)
                wanted = Features(*(values[spoken.repeat(BLOCK)] for values in features))
                yield self.project(wanted, counted[spoken])
