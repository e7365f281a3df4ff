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


class Snapshot(NamedTuple):
    spectrogram: Spectrogram
    examples: int  # So many frames at its start are speech that was kept from earlier.
    forgotten: int  # The stream's count of forgotten frames, which tells whether a review still applies.


class Review(NamedTuple):
    forgotten: int
    speech: Array
    labels: Array  # For each frame of speech.
    confidences: Array
    blocks: Blocks
    offset: Array  # The mean cepstrum under which the blocks were embedded.
    has_holes: bool


def review(snapshot: Snapshot, prior: Prior, backend: BackendName) -> Review | None:
    """None if there is no speech."""
    speech = find_speech(spectrogram := snapshot.spectrogram, prior)
    speech[: snapshot.examples] = True
    if not speech.any():
        return None
    blocks = prior.voice.embed(spectrogram, speech)
    model = BayesModel(blocks, prior.voice.spread, backend=backend)
    labels, confidences = model.labels(clustered(model))
    offset = mean_cepstrum(filled := without_holes(spectrogram, speech), speech)
    return Review(
        snapshot.forgotten,
        speech,
        labels.astype(np.int32),
        confidences,
        blocks,
        offset,
        filled is not spectrogram,
    )
