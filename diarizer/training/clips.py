"""The clips of known people that the match rule is trained on."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from diarizer.audio import RATE, read_audio, sound_files
from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.features.filterbank import bands_between
from diarizer.prior import Prior
from diarizer.recognition.embeddings import ENOUGH_SECONDS
from diarizer.recognition.statistics import Statistics, statistics_of
from diarizer.segmentation.speech import find_speech
from diarizer.training import simulate
from diarizer.training.channels import telephone, with_hiss
from diarizer.training.voice_space import DISTANCES, Take
from gmmspec import GMM, Array

_LENGTHS = (1, 3, 10, 30, ENOUGH_SECONDS)  # Of clips, in seconds.
_MOST_FILES, _MOST_SECONDS = 200, 180  # Of a folder of known voices, and of each file.
_ROOMS, _NARROWEST_LINE = 2, (320, 3300)
_EMPTY_BAND = 1e-5  # The share of the mean power that a telephone leaves in the high bands.


class Clip(NamedTuple):
    person: str
    recording: str
    statistics: Statistics
    is_narrow: bool = False
    distance: float = 0  # As that of a `Take`. It is known only for a simulation.
    is_simulated: bool = False


def beginning_of(path: Path, samples: int) -> Array:
    chunks = [np.empty(0, np.float32)]
    for chunk in read_audio(path):
        chunks.append(chunk)
        if sum(map(len, chunks)) >= samples:
            break
    return np.concatenate(chunks)[:samples]


def known_voice_files(folder: Path) -> dict[Path, str]:
    """The person of each recording: its subfolder, or else what its name has before the first hyphen."""
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    people = {
        path: path.stem.split("-")[0] if path.parent == folder else path.relative_to(folder).parts[0]
        for path in sound_files(folder)
    }
    if not 1 < len(set(people.values())) < len(people):
        raise ValueError(
            f"{folder} must hold several people, some in several recordings, as PERSON/ANY.wav or PERSON-ANY.wav"
        )
    if len(people) > _MOST_FILES:
        raise ValueError(f"{folder} holds {len(people)} recordings; give at most {_MOST_FILES}")
    return people


def _part_of(speech: Array, seconds: float, rng: np.random.Generator) -> Array:
    """The flags of so much of the speech, from anywhere in it."""
    frames = np.flatnonzero(speech)
    count = min(round(seconds * FRAME_RATE), len(frames))
    first, part = rng.integers(len(frames) - count + 1), np.zeros(len(speech), bool)
    part[frames[first : first + count]] = True
    return part


def _ways_to_hear(sound: Array, rng: np.random.Generator) -> list[tuple[Array, bool, float]]:
    """As it is, and unless it has been through a telephone already, at three distances and on two.

    Each comes with whether it is narrow, and its distance.
    """
    power = np.exp(Spectrogram([sound])[:]).mean(axis=0)
    if power[bands_between(4500, RATE)].mean() < _EMPTY_BAND * power.mean():
        return [(sound, True, 0)] * 3
    # Strangers are most alike on one channel, so all share one line, and many a room with its noise.
    on_the_line = telephone(rng, sound, _NARROWEST_LINE)
    rooms = simulate.near_and_far(np.random.default_rng(rng.integers(_ROOMS)), sound)
    in_rooms = [(heard, False, distance) for heard, distance in zip(rooms, DISTANCES, strict=True)]
    hissing = with_hiss(np.random.default_rng(rng.integers(_ROOMS)), on_the_line)
    return [(sound, False, 0), (sound, False, 0), *in_rooms, (on_the_line, True, 0), (hissing, True, 0)]


def known_clips(
    files: dict[Path, str], prior: Prior, backgrounds: list[GMM], rng: np.random.Generator
) -> Iterator[Clip]:
    """For each way to hear a recording, one of each length that it has."""
    for path, person in files.items():
        sound = beginning_of(path, _MOST_SECONDS * RATE)
        if not find_speech(Spectrogram([sound]), prior).any():
            raise ValueError(f"no speech found in {path}")
        for heard, is_narrow, distance in _ways_to_hear(sound, rng):
            speech = find_speech(spectrogram := Spectrogram([heard]), prior)
            for seconds in sorted({min(length, speech.sum() / FRAME_RATE) for length in _LENGTHS} - {0}):
                part = _part_of(speech, seconds, rng)
                yield Clip(
                    person,
                    str(path),
                    statistics_of(spectrogram, part, backgrounds),
                    is_narrow,
                    distance,
                    heard is not sound,
                )


def simulated_clips(
    takes: Sequence[Take], backgrounds: list[GMM], rng: np.random.Generator
) -> Iterator[Clip]:
    """Half of each take. So those of one voice differ in their words, as a person's recordings do."""
    for take in takes:
        half = _part_of(take.speech, take.speech.sum() / FRAME_RATE / 2, rng)
        statistics = statistics_of(take.spectrogram, half, backgrounds)
        yield Clip(
            str(take.speaker),
            str(take.source),
            statistics,
            take.is_telephone,
            take.distance,
            is_simulated=True,
        )
