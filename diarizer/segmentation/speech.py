"""Speech detection: two mixtures are adapted to the recording, and the prior's rule decides from their ratio."""

import numpy as np

from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.features.windows import running_mean, runs
from diarizer.prior import Prior
from diarizer.segmentation import fixed_rule
from diarizer.segmentation.cues import CUE_FRAMES, cues_and_levels
from diarizer.segmentation.evidence import (
    best_ratio,
    between_silences,
    log_odds,
    near_certain,
    ratios,
    smoothed,
)
from diarizer.speech_rule import SpeechRule
from gmmspec import GMM, Array, Frames

_REPEATED_FRAMES = 10 * FRAME_RATE
_LIKELY_RATIO = 2.8  # About half of what a whole recording needs. Few noises reach it, but a sneeze can.


def adapted(mixtures: list[GMM], cues: Frames, first_ratios: Array, rule: SpeechRule) -> list[GMM]:
    """The mixtures of speech and of other sound, each moved towards the steps that are surely its own."""
    ratio = smoothed(first_ratios)
    sure = (ratio > rule.sure_ratio, ratio < -rule.sure_ratio)
    return [mixture.adapt(cues[steps], rule.relevance) for mixture, steps in zip(mixtures, sure, strict=True)]


def decided(odds: Array, is_near_certain: Array, rule: SpeechRule) -> Array:
    """A flag for each of these log odds. A doubtful stretch far from any clear word is mostly music or a noise."""
    speech = odds > 0
    for start, end, spoken in runs(speech):
        if spoken and (odds[start:end].max() < rule.least_peak or not is_near_certain[start:end].any()):
            speech[start:end] = False
    return speech


def _heard(spectrogram: Spectrogram, mixtures: list[GMM], rule: SpeechRule) -> Array | None:
    """For each step, the adapted mixtures' ratio and then the levels. None if nobody speaks."""
    rows, levels = cues_and_levels(spectrogram)
    cues = Frames(rows)
    first_ratios = ratios(mixtures, cues)
    # Adapting to what only passed for speech would make it worse.
    if best_ratio(first_ratios) < rule.certain_ratio:
        return None
    return np.column_stack([ratios(adapted(mixtures, cues, first_ratios, rule), cues), levels])


def find_speech(spectrogram: Spectrogram, prior: Prior) -> Array:
    """A flag for each frame."""
    frames, rule = len(spectrogram), prior.speech_rule
    if not frames:
        return np.zeros(0, bool)
    if rule is None:
        return fixed_rule.spoken_steps(spectrogram, prior.speech, prior.nonspeech).repeat(CUE_FRAMES)[:frames]
    if (heard := _heard(spectrogram, [prior.speech, prior.nonspeech], rule)) is None:
        return np.zeros(frames, bool)
    # With a straight line from step to step, an edge falls on the same sound wherever the steps begin.
    odds = running_mean(log_odds(between_silences(heard), rule).repeat(CUE_FRAMES), CUE_FRAMES)
    return decided(odds[:frames], near_certain(smoothed(heard[:, 0]), rule).repeat(CUE_FRAMES), rule)


def is_speech_when_repeated(spectrogram: Spectrogram, stretch: slice, prior: Prior) -> bool:
    """For a word or two, which are shorter than the windows that the detector judges."""
    frames = spectrogram[stretch]
    repeated = np.tile(frames, (_REPEATED_FRAMES // len(frames) + 1, 1))
    cues, _ = cues_and_levels(Spectrogram.over(Spectrogram.packed(repeated)))
    return best_ratio(ratios([prior.speech, prior.nonspeech], Frames(cues))) > _LIKELY_RATIO
