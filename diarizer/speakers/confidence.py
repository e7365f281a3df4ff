"""The cues by which the merge rule judges whether a block's label is right."""

import numpy as np

from diarizer.features.embedding import Blocks
from diarizer.features.windows import running_mean
from diarizer.merge_rule import CONFIDENCE_CUES
from diarizer.speakers.pairs import SECOND, PairCues, Speaker
from gmmspec import Array

_AROUND = 2 * SECOND - 1  # In blocks.
_SUREST = 1e-4


def confidence_cues(
    blocks: Blocks,
    speakers: list[Speaker],
    scores: Array,
    posteriors: Array,
    agreement: Array | float,
    weights: Array,
    pairs: PairCues,
) -> Array:
    """(blocks, cues), from each speaker's log-likelihood and posterior in each block.

    The posterior is nearly always close to 1, because it takes for granted that the speakers are the right ones.
    """
    rows, labels = np.arange(len(scores)), posteriors.argmax(axis=1)
    posterior = posteriors[rows, labels].clip(_SUREST, 1 - _SUREST)

    nearby = running_mean(scores, _AROUND)
    own = nearby[rows, labels]
    nearby[rows, labels] = -np.inf
    margin = np.arcsinh(own - nearby.max(axis=1)) if len(speakers) > 1 else 0

    # Somebody who has no speaker of their own lies far even from the nearest.
    means = np.array([speaker.mean for speaker in speakers], np.float32)
    residuals = running_mean(blocks.sums - blocks.lengths[:, None] * means[labels], _AROUND)
    distances = _AROUND * np.einsum("ij,ij,j->i", residuals, residuals, weights)
    misfit = distances / running_mean(blocks.lengths, _AROUND) / pairs.chance

    cues = {
        "constant": 1,
        "posterior": np.log(posterior / (1 - posterior)),
        "agreement": agreement,
        "margin": margin,
        "misfit": np.log(misfit + 0.1),
        "size": np.log([speaker.size + 1 for speaker in speakers])[labels],
        "alone": len(speakers) == 1,
        "noise": np.log(pairs.noise),
    }
    return np.column_stack([np.broadcast_to(cues[name], len(rows)) for name in CONFIDENCE_CUES])
