"""Speech detection: two mixtures are adapted to the recording, and the prior's rule decides from their ratio."""

import numpy as np

from diarizer.features import Spectrogram
from diarizer.features.windows import runs
from diarizer.prior import Prior
from diarizer.segmentation import fixed_rule
from diarizer.segmentation.cues import CUE_FRAMES, cues_and_levels
from diarizer.segmentation.evidence import best_ratio, between_silences, log_odds, ratios, smoothed
from diarizer.speech_rule import SpeechRule
from gmmspec import GMM, Array, Frames


def adapted(mixtures: list[GMM], cues: Frames, first_ratios: Array, rule: SpeechRule) -> list[GMM]:
    """The mixtures of speech and of other sound, each moved towards the steps that are surely its own."""
    ratio = smoothed(first_ratios)
    sure = (ratio > rule.sure_ratio, ratio < -rule.sure_ratio)
    return [mixture.adapt(cues[steps], rule.relevance) for mixture, steps in zip(mixtures, sure, strict=True)]


def decided(odds: Array, rule: SpeechRule) -> Array:
    """A flag for each step, from its log odds."""
    speech = odds > 0
    for start, end, spoken in runs(speech):
        if spoken and odds[start:end].max() < rule.least_peak:
            speech[start:end] = False
    return speech


def spoken_steps(spectrogram: Spectrogram, mixtures: list[GMM], rule: SpeechRule) -> Array:
    """A flag for each step."""
    rows, levels = cues_and_levels(spectrogram)
    cues = Frames(rows)
    first_ratios = ratios(mixtures, cues)
    # Adapting to what only passed for speech would make it worse.
    if best_ratio(first_ratios) < rule.certain_ratio:
        return np.zeros(len(cues), bool)
    heard = np.column_stack([ratios(adapted(mixtures, cues, first_ratios, rule), cues), levels])
    return decided(log_odds(between_silences(heard), rule), rule)


def find_speech(spectrogram: Spectrogram, prior: Prior) -> Array:
    """A flag for each frame."""
    if not len(spectrogram):
        return np.zeros(0, bool)
    if prior.speech_rule is None:
        steps = fixed_rule.spoken_steps(spectrogram, prior.speech, prior.nonspeech)
    else:
        steps = spoken_steps(spectrogram, [prior.speech, prior.nonspeech], prior.speech_rule)
    return np.asarray(steps.repeat(CUE_FRAMES)[: len(spectrogram)])
