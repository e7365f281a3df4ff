"""A second look at all that a stream remembers, by the offline method. It may run in another process."""

from typing import NamedTuple

import numpy as np

from diarizer.bayes import BayesModel
from diarizer.features import Spectrogram, without_holes
from diarizer.pipeline import clustered
from diarizer.prior import Prior
from diarizer.speech import find_speech
from diarizer.voices import Blocks, mean_cepstrum
from gmmspec.toolkit import Array, BackendName

# The mean cepstrum of the shipped prior's training speech, and the distance beyond which a channel is of another kind.
USUAL_CEPSTRUM = np.array([11.9, 1.1, 4.2, -0.4, -0.4, -1.0, -0.7] + [-0.2] * 25, np.float32)
_USUAL_REACH = 16.0


def live_offset(mean: Array) -> Array:
    """What to take from the cepstra. The mean so far may be one speaker's, so it counts only as far as it must."""
    share = 1 - 0.9 / (1 + (np.linalg.norm(mean - USUAL_CEPSTRUM) / _USUAL_REACH) ** 6)
    return np.asarray(USUAL_CEPSTRUM + share * (mean - USUAL_CEPSTRUM), np.float32)


class Snapshot(NamedTuple):
    spectrogram: Spectrogram
    examples: int  # So many frames at its start are speech that was kept from earlier.
    forgotten: int  # The stream's count of forgotten frames, which tells whether a review still applies.
    is_last: bool


class Review(NamedTuple):
    forgotten: int
    speech: Array
    labels: Array  # For each frame of speech.
    confidences: Array
    blocks: Blocks | None  # For the tracker to learn from, unless the stream has ended.
    offset: Array  # Under which they were embedded.
    has_holes: bool


def review(snapshot: Snapshot, prior: Prior, backend: BackendName) -> Review | None:
    """None if there is no speech."""
    speech = find_speech(spectrogram := snapshot.spectrogram, prior)
    speech[: snapshot.examples] = True
    if not speech.any():
        return None
    model = BayesModel(prior.voice.embed(spectrogram, speech), prior.voice.spread, backend=backend)
    labels, confidences = model.labels(clustered(model))
    filled = without_holes(spectrogram, speech)
    offset = live_offset(mean_cepstrum(filled, speech))
    blocks = None if snapshot.is_last else prior.voice.embed(spectrogram, speech, offset)
    has_holes = filled is not spectrogram
    return Review(snapshot.forgotten, speech, labels.astype(np.int32), confidences, blocks, offset, has_holes)
