"""Training the space in which speakers are points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from diarizer.audio import RATE
from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.features.embedding import UNIT_FRAMES, Background, VoiceSpace
from diarizer.features.voice import VoiceFeatures, mean_cepstrum, voice_features
from diarizer.training import simulate
from diarizer.training.channels import UNUSUAL_CHANNELS, telephone
from gmmspec import GMM, Array

SPEEDS = (90, 100, 110)  # Each counts as another speaker.
DISTANCES = (0, 0.5, 1)  # Of the three microphones of `simulate.near_and_far`.
_SHAPES, _PITCHES, _RANK = 40, 64, 300
# A recording loses its mean cepstrum, and its speakers keep most of theirs. The training speakers are
# alone in their recordings, so they lose only this share.
_MEAN_SHARE = 0.2
# A few hundred voices are too few to fit fine detail, so the components are widened, and the ridge is high.
_WIDENING, _RIDGE = 1.3, 0.2
_ROOM_WEIGHT = 0.7  # A speaker changes rooms less within a recording than between takes.
_PIECE = FRAME_RATE // 2
_LEAST_SECONDS, _MOST_SECONDS = 4, 28  # Of a take.


class Take(NamedTuple):
    """One speaker in one room."""

    speaker: int
    spectrogram: Spectrogram
    speech: Array
    is_telephone: bool = False
    distance: float = 0
    is_unusual: bool = False  # Through one of `UNUSUAL_CHANNELS`. Only the match rule learns from those.

    @property
    def source(self) -> int:
        """The number of the recording that it was made from."""
        return self.speaker // len(SPEEDS)


def simulate_takes(
    speech: Sequence[Array], rng: np.random.Generator, with_unusual: bool = False
) -> list[Take]:
    """At each speed, another excerpt of each recording, heard at three distances and on the telephone."""
    takes, [side_rng] = [], rng.spawn(1)  # So that the usual takes are the same either way.
    for number, recording in enumerate(speech):
        talk = simulate.without_long_pauses(recording, 0.4)
        if len(talk) < _LEAST_SECONDS * RATE:
            continue
        for speaker, speed in enumerate(SPEEDS, number * len(SPEEDS)):
            start = rng.integers(max(len(talk) - _MOST_SECONDS * RATE, 0) + 1)
            sound = simulate.at_speed(talk[start : start + _MOST_SECONDS * RATE], speed)
            flags, rooms = simulate.audible(sound), list(simulate.near_and_far(rng, sound))
            if flags.sum() >= 2 * _PIECE:
                for distance, heard in zip(DISTANCES, rooms, strict=True):
                    takes.append(Take(speaker, Spectrogram([heard]), flags, distance=distance))
                takes.append(Take(speaker, Spectrogram([telephone(rng, rooms[0])]), flags, is_telephone=True))
                if with_unusual:
                    channel, is_telephone = UNUSUAL_CHANNELS[(number + speaker) % len(UNUSUAL_CHANNELS)]
                    spectrogram = Spectrogram([channel(side_rng, rooms[0])])
                    takes.append(Take(speaker, spectrogram, flags, is_telephone, is_unusual=True))
    return takes


def train_voice_space(takes: list[Take]) -> tuple[VoiceSpace, Array]:
    """The space, and the usual cepstrum: the mean over the wide-band takes, which its features are measured from."""
    takes = [take for take in takes if not take.is_unusual]
    own_means = np.array([mean_cepstrum(take.spectrogram, take.speech) for take in takes])
    is_telephone = np.array([take.is_telephone for take in takes])
    usual_cepstrum = own_means[~is_telephone].mean(axis=0)
    usual_in_channel = np.where(is_telephone[:, None], own_means[is_telephone].mean(axis=0), usual_cepstrum)
    offsets = _MEAN_SHARE * own_means + (1 - _MEAN_SHARE) * usual_in_channel

    def features(index: int, wanted: slice) -> VoiceFeatures:
        spectrogram, speech = takes[index].spectrogram, takes[index].speech
        frames = np.flatnonzero(speech)[wanted]
        found = voice_features(spectrogram, 0, len(spectrogram), offsets[index])
        return VoiceFeatures(found.spectral[frames], found.ripple[frames])

    stride = len(takes) // 100 + 1
    parts = [features(index, slice(index % stride, None, stride)) for index in range(len(takes))]
    background = _background(VoiceFeatures(*map(np.concatenate, zip(*parts, strict=True))))

    # How one speaker varies: from moment to moment, and from room to room.
    scatter, freedom, take_means, pending = 0.0, 0, [], []
    for index, take in enumerate(takes):
        pieces = int(take.speech.sum()) // _PIECE
        rows = background.statistics(features(index, slice(pieces * _PIECE)), np.ones((pieces, _PIECE)))
        take_means.append(rows.mean(axis=0) / _PIECE)
        pending.append(rows / _PIECE - take_means[-1])
        if len(pending) == 200 or index == len(takes) - 1:
            residuals = np.concatenate(pending)
            scatter = scatter + residuals.T @ residuals
            freedom += len(residuals) - len(pending)
            pending = []
    owners, means = np.unique([take.speaker for take in takes], return_inverse=True)[1], np.array(take_means)
    speakers = np.array([means[owners == owner].mean(axis=0) for owner in range(owners.max() + 1)])
    rooms = means - speakers[owners]
    within = scatter / freedom * _PIECE / UNIT_FRAMES + _ROOM_WEIGHT * rooms.T @ rooms / len(rooms)
    within += _RIDGE * within.diagonal().mean() * np.eye(len(within), dtype=np.float32)

    # Linear discriminants: the principal directions of the speakers, once that variation is white.
    lower = linalg.cholesky(within, lower=True)
    white = linalg.solve_triangular(lower, (speakers - speakers.mean(axis=0)).T, lower=True)
    directions, singular, _ = linalg.svd(white, full_matrices=False)
    rank = min(_RANK, len(speakers) - 1)
    projection = linalg.solve_triangular(lower.T, directions[:, :rank])
    spread = np.maximum(singular[:rank] ** 2 / len(speakers) - 0.08, 0.01)
    return VoiceSpace(background, projection, spread), usual_cepstrum


def _background(sample: VoiceFeatures) -> Background:
    shapes = GMM(_SHAPES, sample.shape().shape[1], "full", reg_covar=1e-3)
    shapes = _widened(shapes.train(sample.shape(), 15, tolerance=1e-3, solver="fast"))
    pitches = GMM(_PITCHES, sample.ripple.shape[1], reg_covar=1e-2)
    pitches = _widened(pitches.train(sample.ripple, 10, tolerance=1e-3, solver="fast"))
    posteriors = shapes.posteriors(sample.shape())
    posteriors /= posteriors.sum(axis=0) + 1e-9
    means = posteriors.T @ sample.spectral
    deviations = np.sqrt(np.maximum(posteriors.T @ sample.spectral**2 - means**2, 1e-4))
    return Background(shapes, pitches, means, deviations)


def _widened(gmm: GMM) -> GMM:
    return GMM.from_parameters(gmm.weights, gmm.means, _WIDENING * gmm.covariances, gmm.covariance)
