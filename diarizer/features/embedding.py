"""What a voice sounds like, as a vector that adds up over frames.

Two background mixtures sort the frames: one by the broad shape of the spectrum, which follows what is
said, and one by its harmonic ripple, which follows the pitch. A block's statistics are the counts in
both and the sums of the features in the first. A trained projection keeps the directions in which
speakers differ more than one speaker varies.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from diarizer.features.filterbank import FRAME_RATE
from diarizer.features.spectrogram import Spectrogram, without_holes
from diarizer.features.voice import VoiceFeatures, mean_cepstrum, voice_features
from gmmspec import GMM, Array

BLOCK = FRAME_RATE // 4  # The frames that share one embedding.
# Amounts of speech are measured in units of this many frames. Embeddings are scaled so that one voice's mean
# over a unit has a variance of 1.
UNIT_FRAMES = 2 * FRAME_RATE

_SECTION = 240 * BLOCK


class Blocks(NamedTuple):
    """The quarter seconds that hold speech."""

    positions: Array  # In blocks from the start.
    lengths: Array  # Of the speech in each, in units.
    sums: Array  # Of the embeddings, in units; (blocks, rank).


@dataclass(frozen=True)
class Background:
    """The two mixtures, and the mean and deviation of the spectral features in each component of the first."""

    shapes: GMM
    pitches: GMM
    means: Array
    deviations: Array

    def statistics(self, features: VoiceFeatures, counted: Array) -> Array:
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

    def project(self, features: VoiceFeatures, counted: Array) -> Array:
        """The sums of blocks, given as for `Background.statistics`."""
        return np.asarray(self.background.statistics(features, counted) @ self.projection / UNIT_FRAMES)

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
        return Blocks(positions, (flags.sum(axis=1)[positions] / UNIT_FRAMES).astype(np.float32), sums)

    def _sections(self, spectrogram: Spectrogram, flags: Array, offset: Array) -> Iterator[Array]:
        for first in range(0, flags.size, _SECTION):
            counted = flags[first // BLOCK : (first + _SECTION) // BLOCK]
            if (spoken := counted.any(axis=1)).any():
                features = voice_features(spectrogram, first, first + counted.size, offset)
                wanted = VoiceFeatures(*(values[spoken.repeat(BLOCK)] for values in features))
                yield self.project(wanted, counted[spoken])
