"""Training the two mixtures that tell speech from other sounds."""

from collections.abc import Sequence

import numpy as np

from diarizer.audio import RATE
from diarizer.features import Spectrogram
from diarizer.features.windows import running_mean
from diarizer.segmentation.cues import CUE_FRAMES, cues_and_levels
from diarizer.training import simulate
from gmmspec import GMM, Array

_SPEECH_COMPONENTS, _NONSPEECH_COMPONENTS = 16, 48
_MOST_SCENES = 1500


def _cues(sound: Array) -> Array:
    return cues_and_levels(Spectrogram([sound]))[0]


def train_detector(speech: Sequence[Array], others: Sequence[Array], rng: np.random.Generator) -> list[GMM]:
    cues, shares = [], []
    for _ in range(min(6 * len(speech), _MOST_SCENES)):
        sound, flags = simulate.scene(rng, speech, others, seconds=30)
        cues.append(_cues(sound))
        shares.append(flags.reshape(-1, CUE_FRAMES).mean(axis=1))
    frames, share = np.concatenate(cues), np.concatenate(shares)
    # The edges of speech belong to neither.
    spoken, unspoken = frames[share > 0.9], [frames[running_mean(share, 5) < 0.05]]
    # Music is also heard alone and at length, which changes the noise floor that its cues are measured from.
    pieces = [sound for sound in others if len(sound) > 8 * RATE][:40]
    versions = (simulate.at_speed(0.05 * sound, speed) for sound in pieces for speed in simulate.OTHER_SPEEDS)
    for sound in versions:
        # Beside a quiet passage it keeps that passage's floor, and all of it stands out.
        quiet = simulate.steady_noise(rng, len(sound) // 4) * sound.std() * 10 ** (-rng.uniform(20, 50) / 20)
        unspoken += [_cues(sound), _cues(np.concatenate([quiet, sound]))]
    classes = ((_SPEECH_COMPONENTS, spoken), (_NONSPEECH_COMPONENTS, np.concatenate(unspoken)))
    return [
        GMM(count, frames.shape[1], "full", reg_covar=3e-3).train(examples, 25, tolerance=1e-3, solver="fast")
        for count, examples in classes
    ]
