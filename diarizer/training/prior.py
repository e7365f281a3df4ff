"""Training a whole prior from two folders."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from diarizer.audio import RATE, read_audio, sound_files
from diarizer.prior import Prior, as_prior
from diarizer.training.background import train_universal_background
from diarizer.training.detector import train_detector
from diarizer.training.voice_space import SPEEDS, Take, simulate_takes, train_voice_space
from gmmspec import Array

_LEAST_FILES, _LEAST_SECONDS = 8, 6
# More adds little, and these bound the time and the memory.
_MOST_FILES, _MOST_SECONDS = 1000, 40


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
    takes: list[Take] = simulate_takes(speech, rng)
    if len({take.speaker // len(SPEEDS) for take in takes}) < _LEAST_FILES:
        raise ValueError(
            f"{speech_folder} must hold {_LEAST_FILES} or more files of speech, each at least {_LEAST_SECONDS} s long"
        )
    announce("training the speech detector")
    speech_model, other_model = train_detector(speech, others, rng)
    announce("training the voice space")
    voice, usual_cepstrum = train_voice_space(takes)
    # The two rules are carried over and not trained. Fitting them takes conversations whose speakers are
    # known, and these folders hold none.
    merge_rule, speech_rule = as_prior(None).merge_rule, as_prior(None).speech_rule
    background = train_universal_background(speech)
    return Prior(
        speech_model, other_model, voice, background, credit, merge_rule, usual_cepstrum, speech_rule
    )
