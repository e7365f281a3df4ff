"""A review: the offline stages, run on all that a stream remembers. It may run in another process."""

from typing import NamedTuple

import numpy as np

from diarizer.features import Features, Spectrogram
from diarizer.features.embedding import Blocks
from diarizer.features.spectrogram import Floored, without_holes
from diarizer.features.voice import mean_cepstrum
from diarizer.pipeline import Pipeline
from gmmspec import Array, compiling_at_once

_USUAL_REACH = 16.0  # The distance from the prior's usual cepstrum beyond which a channel is of another kind.


def cepstral_offset(mean: Array, usual: Array | None) -> Array:
    """What to take from a stream's cepstra, given their mean so far and that of the prior's training speech.

    The mean so far may be one speaker's, so it counts only as far as it must. Where the prior does not know
    its own, the stream's mean is taken whole, as it is offline.
    """
    if usual is None:
        return np.asarray(mean, np.float32)
    share = 1 - 0.9 / (1 + (np.linalg.norm(mean - usual) / _USUAL_REACH) ** 6)
    return np.asarray(usual + share * (mean - usual), np.float32)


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


@compiling_at_once()
def review(snapshot: Snapshot, pipeline: Pipeline) -> Review | None:
    """None if there is no speech."""
    speech = pipeline.segment(Features(snapshot.spectrogram))
    speech[: snapshot.examples] = True
    if not speech.any():
        return None
    filled = without_holes(snapshot.spectrogram, speech)
    model = pipeline.speaker_model(Features(filled), speech)
    labels, confidences, _ = pipeline.label(model, one_start=not snapshot.is_last)

    offset = cepstral_offset(mean_cepstrum(filled, speech), pipeline.prior.usual_cepstrum)
    blocks = None if snapshot.is_last else pipeline.prior.voice.embed(filled, speech, offset)
    has_holes = isinstance(filled, Floored)
    return Review(snapshot.forgotten, speech, labels.astype(np.int32), confidences, blocks, offset, has_holes)
