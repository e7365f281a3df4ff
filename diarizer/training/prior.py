"""Training the prior."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import linalg

from diarizer import voices
from diarizer.audio import RATE, read_audio, sound_files
from diarizer.cues import STEP, speech_cues
from diarizer.features import FRAME_RATE, Spectrogram, running_mean
from diarizer.prior import Prior
from diarizer.recognition.speakers import speaker_frames
from diarizer.training import simulate
from diarizer.voices import Background, Features, VoiceSpace
from gmmspec import GMM
from gmmspec.toolkit import Array

_SPEEDS = (90, 100, 110)  # Each counts as another speaker.
_LEAST_FILES, _LEAST_SECONDS = 8, 6
# More adds little, and these bound the time and the memory.
_MOST_FILES, _MOST_SECONDS = 1000, 40
_SPEECH_COMPONENTS, _NONSPEECH_COMPONENTS = 16, 48
_SHAPES, _PITCHES, _RANK = 48, 64, 300
_EVERYONE_COMPONENTS = 256
# A recording loses its mean cepstrum, and its speakers keep most of theirs. The training speakers are
# alone in their recordings, so they lose only this share.
_MEAN_SHARE = 0.3
_RIDGE = 0.1


class Take(NamedTuple):
    """One speaker in one room."""

    speaker: int
    spectrogram: Spectrogram
    speech: Array


def _sounds(folder: Path, least_seconds: float, most_seconds: int, rng: np.random.Generator) -> list[Array]:
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    paths, sounds = sound_files(folder), []
    for index in np.sort(rng.permutation(len(paths))[:_MOST_FILES]):
        chunks = [np.empty(0, np.float32)]
        for chunk in read_audio(paths[index]):
            chunks.append(chunk)
            if sum(map(len, chunks)) >= most_seconds * RATE:
                break
        sound = np.concatenate(chunks)[: most_seconds * RATE]
        if len(sound) >= least_seconds * RATE and sound.std() > 0:
            sounds.append(sound / sound.std())
    return sounds


def _detector(speech: Sequence[Array], others: Sequence[Array], rng: np.random.Generator) -> list[GMM]:
    cues, shares = [], []
    for _ in range(min(3 * len(speech), 800)):
        sound, flags = simulate.scene(rng, speech, others, seconds=30)
        cues.append(speech_cues(Spectrogram([sound])))
        shares.append(flags.reshape(-1, STEP).mean(axis=1))
    frames, share = np.concatenate(cues), np.concatenate(shares)
    # The edges of speech belong to neither.
    spoken, unspoken = frames[share > 0.9], [frames[running_mean(share, 5) < 0.05]]
    # Music is also heard alone and at length, which changes the noise floor that its cues are measured from.
    pieces = [sound for sound in others if len(sound) > 8 * RATE][:40]
    versions = (simulate.at_speed(0.05 * sound, speed) for sound in pieces for speed in simulate.OTHER_SPEEDS)
    unspoken += [speech_cues(Spectrogram([sound])) for sound in versions]
    classes = ((_SPEECH_COMPONENTS, spoken), (_NONSPEECH_COMPONENTS, np.concatenate(unspoken)))
    return [
        GMM(count, frames.shape[1], "full", reg_covar=3e-3).train(examples, 25) for count, examples in classes
    ]


def _takes(speech: Sequence[Array], rng: np.random.Generator) -> list[Take]:
    takes = []
    versions = (simulate.at_speed(sound, speed) for sound in speech for speed in _SPEEDS)
    for speaker, sound in enumerate(versions):
        if (flags := simulate.audible(sound)).sum() >= 3 * FRAME_RATE:
            takes += [
                Take(speaker, Spectrogram([heard]), flags) for heard in simulate.near_and_far(rng, sound)
            ]
    return takes


def _voice_space(takes: list[Take]) -> VoiceSpace:
    own_means = np.array([voices.mean_cepstrum(take.spectrogram, take.speech) for take in takes])
    offsets = _MEAN_SHARE * own_means + (1 - _MEAN_SHARE) * own_means.mean(axis=0)

    def features(index: int, wanted: slice) -> Features:
        _, spectrogram, speech = takes[index]
        frames = np.flatnonzero(speech)[wanted]
        found = voices.voice_features(spectrogram, 0, len(spectrogram), offsets[index])
        return Features(found.spectral[frames], found.ripple[frames])

    stride = len(takes) // 100 + 1
    parts = [features(index, slice(index % stride, None, stride)) for index in range(len(takes))]
    background = _background(Features(*map(np.concatenate, zip(*parts, strict=True))))

    # How one speaker varies: from second to second, and from room to room.
    scatter, freedom, take_means, pending = 0.0, 0, [], []
    for index, take in enumerate(takes):
        seconds = int(take.speech.sum()) // FRAME_RATE
        rows = background.statistics(
            features(index, slice(seconds * FRAME_RATE)), np.ones((seconds, FRAME_RATE))
        )
        take_means.append(rows.mean(axis=0) / FRAME_RATE)
        pending.append(rows / FRAME_RATE - take_means[-1])
        if len(pending) == 200 or index == len(takes) - 1:
            residuals = np.concatenate(pending)
            scatter = scatter + residuals.T @ residuals
            freedom += len(residuals) - len(pending)
            pending = []
    owners, means = np.unique([take.speaker for take in takes], return_inverse=True)[1], np.array(take_means)
    speakers = np.array([means[owners == owner].mean(axis=0) for owner in range(owners.max() + 1)])
    rooms = means - speakers[owners]
    within = scatter / freedom * FRAME_RATE / voices.WINDOW + rooms.T @ rooms / len(rooms)
    within += _RIDGE * within.diagonal().mean() * np.eye(len(within), dtype=np.float32)

    # Linear discriminants: the principal directions of the speakers, once that variation is white.
    lower = linalg.cholesky(within, lower=True)
    white = linalg.solve_triangular(lower, (speakers - speakers.mean(axis=0)).T, lower=True)
    directions, singular, _ = linalg.svd(white, full_matrices=False)
    rank = min(_RANK, len(speakers) - 1)
    projection = linalg.solve_triangular(lower.T, directions[:, :rank])
    return VoiceSpace(background, projection, np.maximum(singular[:rank] ** 2 / len(speakers) - 0.08, 0.01))


def _background(sample: Features) -> Background:
    shapes = GMM(_SHAPES, sample.shape().shape[1], reg_covar=1e-3).train(sample.shape(), 15)
    pitches = GMM(_PITCHES, sample.ripple.shape[1], reg_covar=1e-2).train(sample.ripple, 10)
    posteriors = shapes.posteriors(sample.shape())
    posteriors /= posteriors.sum(axis=0) + 1e-9
    means = posteriors.T @ sample.spectral
    return Background(
        shapes, pitches, means, np.sqrt(np.maximum(posteriors.T @ sample.spectral**2 - means**2, 1e-4))
    )


def _everyone(speech: Sequence[Array]) -> GMM:
    """The background for speaker recognition. A first, small mixture serves to take the microphones out."""
    clean = [(Spectrogram([0.05 * sound]), simulate.audible(sound)) for sound in speech]
    gmm = None
    for components in (64, _EVERYONE_COMPONENTS):
        frames = np.concatenate(
            [speaker_frames(spectrogram, flags, gmm) for spectrogram, flags in clean if flags.any()]
        )
        gmm = (
            GMM(components, frames.shape[1], reg_covar=1e-3)
            .train(frames[:: len(frames) // 40_000 + 1], 3)
            .train(frames, 8)
        )
    assert gmm
    return gmm


def train_prior(
    speech_folder: Path, other_folder: Path, credit: str, announce: Callable[[str], None]
) -> Prior:
    """Each speech file holds one speaker, recorded cleanly. The other sounds hold no speech."""
    rng = np.random.default_rng(0)
    announce("reading the recordings")
    speech = _sounds(speech_folder, _LEAST_SECONDS, _MOST_SECONDS, rng)
    others = _sounds(other_folder, 0.5, 120, rng)
    if not others:
        raise ValueError(f"{other_folder} holds no sound files")
    announce("simulating rooms")
    takes = _takes(speech, rng)
    if len({take.speaker // len(_SPEEDS) for take in takes}) < _LEAST_FILES:
        raise ValueError(
            f"{speech_folder} must hold {_LEAST_FILES} or more files of speech, each at least {_LEAST_SECONDS} s long"
        )
    announce("training the speech detector")
    speech_model, other_model = _detector(speech, others, rng)
    announce("training the voice space")
    return Prior(speech_model, other_model, _voice_space(takes), _everyone(speech), credit)
