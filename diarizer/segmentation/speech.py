"""Speech detection, by mixtures that were trained beforehand and are adapted to the recording."""

import numpy as np

from diarizer.features import Spectrogram
from diarizer.features.windows import running_mean, runs
from diarizer.prior import Prior
from diarizer.segmentation.cues import CUE_FRAMES, speech_cues
from gmmspec import GMM, Array, Frames, score_all

# Log-likelihood ratios of a step, in nats.
MOST_EVIDENCE = 8  # One odd step must not outvote its neighbours.
_CERTAIN, _SURE, THRESHOLD = 5.5, 4, 0.5
_RELEVANCE = 50
# In steps.
_SECOND, _SMOOTHING, _SHORTEST_PAUSE, _SHORTEST_SPEECH = 19, 7, 8, 5


def ratios(models: list[GMM], cues: Array | Frames) -> Array:
    """For each step, of speech against other sound."""
    speech, other = score_all(models, cues)
    return np.asarray(np.clip(speech - other, -MOST_EVIDENCE, MOST_EVIDENCE))


def smoothed(ratios: Array) -> Array:
    return running_mean(ratios, _SMOOTHING)


def is_certain(evidence: Array) -> bool:
    """Whether anybody speaks at all. Music and noise can pass for speech, but only in passing."""
    return bool(running_mean(evidence, _SECOND).max() >= _CERTAIN)


def decided(evidence: Array) -> Array:
    """A flag for each step."""
    speech = evidence > THRESHOLD
    for start, end, spoken in runs(speech):
        if not spoken and end - start < _SHORTEST_PAUSE and start > 0 and end < len(speech):
            speech[start:end] = True
    for start, end, spoken in runs(speech):
        if spoken and (end - start < _SHORTEST_SPEECH or evidence[start:end].max() < _SURE):
            speech[start:end] = False
    return speech


def find_speech(spectrogram: Spectrogram, prior: Prior) -> Array:
    """A flag for each frame."""
    if not len(spectrogram):
        return np.zeros(0, bool)
    cues = Frames(speech_cues(spectrogram))
    evidence = smoothed(ratios([prior.speech, prior.nonspeech], cues))
    if not is_certain(evidence):  # Adapting to what only passed for speech would make it worse.
        return np.zeros(len(spectrogram), bool)
    sure = [(prior.speech, evidence > _SURE), (prior.nonspeech, evidence < -_SURE)]
    evidence = smoothed(ratios([model.adapt(cues[steps], _RELEVANCE) for model, steps in sure], cues))
    return np.asarray(decided(evidence).repeat(CUE_FRAMES)[: len(spectrogram)])
