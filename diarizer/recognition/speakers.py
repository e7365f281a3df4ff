"""Who is it: each enrolled voice is the prior's background mixture, adapted to that speaker."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.features.voice import mean_cepstrum, voice_features
from diarizer.prior import Prior
from diarizer.result import Turn
from gmmspec import GMM, AdaptedModels, Array

THRESHOLD = 0.35  # In nats per frame.
_RELEVANCE = 20.0
_CEPSTRA = 20  # Finer detail changes too much from one day's recording to another's.
_SECTION = 60 * FRAME_RATE
_MOST_FRAMES = 1200 * FRAME_RATE  # Of one recording. More is thinned, since it would add nothing.


class Enrolment(NamedTuple):
    """The sufficient statistics of some speech. They add up, so a voice can be added to."""

    counts: Array
    sums: Array


class Match(NamedTuple):
    name: str | None  # None for a stranger.
    score: float  # The mean log-likelihood ratio of the best, or of the claimed, voice.


def speaker_frames(spectrogram: Spectrogram, speech: Array, background: GMM | None) -> Array:
    """The features of the flagged frames, less the microphone's colouring.

    A short clip's mean depends on what is said. The offset under which `background` is likeliest depends on it less.
    """
    wanted = speech & (np.cumsum(speech) % (speech.sum() // _MOST_FRAMES + 1) == 0)
    offset, parts = mean_cepstrum(spectrogram, wanted), []
    for first in range(0, len(wanted), _SECTION):
        if (flags := wanted[first : first + _SECTION]).any():
            parts.append(
                voice_features(spectrogram, first, first + len(flags), offset).coarse(_CEPSTRA)[flags]
            )
    frames, cepstra = np.concatenate(parts), slice(1, 1 + _CEPSTRA)
    if background is None:
        return frames
    for _ in range(3):
        (counts, sums), precisions = (
            background.statistics(frames[:: len(frames) // 3000 + 1]),
            1 / background.covariances,
        )
        frames[:, cepstra] -= ((sums * precisions).sum(axis=0) / (counts @ precisions))[cepstra]
    return frames


def enrolment_of(spectrogram: Spectrogram, speech: Array, prior: Prior) -> Enrolment:
    background = prior.universal_background
    return Enrolment(*background.statistics(speaker_frames(spectrogram, speech, background)))


class Recognizer:
    """Scores speech against all enrolled voices at once."""

    def __init__(self, voices: Mapping[str, Enrolment], prior: Prior) -> None:
        self.names, self.prior = list(voices), prior
        self._models = AdaptedModels(
            prior.universal_background,
            [prior.universal_background.adapt_to(*each, _RELEVANCE) for each in voices.values()],
        )

    def scores(self, spectrogram: Spectrogram, speech: Array) -> Array:
        """One for each name."""
        return self._models.log_likelihood_ratios(
            speaker_frames(spectrogram, speech, self.prior.universal_background)
        )

    def match(self, spectrogram: Spectrogram, speech: Array, claim: str | None, threshold: float) -> Match:
        scores = self.scores(spectrogram, speech)
        best = int(scores.argmax()) if claim is None else self.names.index(claim)
        return Match(self.names[best] if scores[best] >= threshold else None, float(scores[best]))

    def names_for(self, spectrogram: Spectrogram, turns: tuple[Turn, ...]) -> dict[str, str]:
        """The enrolled name of each speaker who has one. Two speakers can get the same."""
        names, voices = {}, np.zeros(len(spectrogram), np.int8)
        spans = [slice(round(turn.start * FRAME_RATE), round(turn.end * FRAME_RATE)) for turn in turns]
        for span in spans:
            voices[span] += 1
        for speaker in dict.fromkeys(turn.speaker for turn in turns):
            speech = np.zeros(len(spectrogram), bool)
            for span in (span for span, turn in zip(spans, turns, strict=True) if turn.speaker == speaker):
                speech[span] = voices[span] == 1
            if speech.any() and (name := self.match(spectrogram, speech, None, THRESHOLD).name):
                names[speaker] = name
        return names
