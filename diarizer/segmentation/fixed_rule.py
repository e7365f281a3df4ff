"""Speech detection with a prior that holds no speech rule, as those of formats 1 and 2 do not.

These numbers are part of those formats: such a prior must find the speech that it always found.
"""

import numpy as np

from diarizer.features import Spectrogram
from diarizer.features.windows import running_mean, runs
from diarizer.segmentation.cues import speech_cues
from diarizer.segmentation.evidence import ratios
from gmmspec import GMM, Array, Frames

# Log-likelihood ratios of a step, in nats.
_CERTAIN, _SURE, THRESHOLD = 5.5, 4, 0.5
_RELEVANCE = 50
# In steps.
_SECOND, _SMOOTHING, _SHORTEST_PAUSE, _SHORTEST_SPEECH = 19, 7, 8, 5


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


def spoken_steps(spectrogram: Spectrogram, speech: GMM, nonspeech: GMM) -> Array:
    """A flag for each step."""
    cues = Frames(speech_cues(spectrogram))
    evidence = smoothed(ratios([speech, nonspeech], cues))
    if not is_certain(evidence):  # Adapting to what only passed for speech would make it worse.
        return np.zeros(len(cues), bool)
    sure = [(speech, evidence > _SURE), (nonspeech, evidence < -_SURE)]
    return decided(smoothed(ratios([model.adapt(cues[steps], _RELEVANCE) for model, steps in sure], cues)))
