"""Finding sound that a recording plays more than once, as hold messages, adverts and loops do."""

import numpy as np

from diarizer.features.windows import running_mean
from gmmspec import Array

_SPAN, _CONTEXT = 9, 33  # In blocks.
_SAME = 0.65  # Different words correlate by about 0.1, and a replay by 0.8 or more, however the blocks fall.
_SAMPLE, _NOTABLE_SHARE = 100, 0.1
_SECTION = 200 * _SPAN


def first_occurrences(sums: Array) -> Array:
    """A flag for each block of embeddings that is not a replay of earlier ones."""
    is_new = np.ones(len(sums), bool)
    # Less its surroundings, a window shows what is said and not who says it.
    fingerprints = running_mean(sums, _SPAN)
    fingerprints -= running_mean(sums, _CONTEXT)
    fingerprints /= np.sqrt(np.vecdot(fingerprints, fingerprints))[:, None] + 1e-9

    def occurred_before(probes: Array, earlier: Array, their_fingerprints: Array) -> Array:
        is_alike = fingerprints[probes] @ their_fingerprints.T > _SAME
        return np.asarray((is_alike & (earlier < probes[:, None] - _SPAN)).any(axis=1))

    # The full search grows with the square of the new sound, so a sample must first show that it will pay.
    sample = np.linspace(0, len(sums) - 1, _SAMPLE).astype(int)
    if occurred_before(sample, np.arange(len(sums)), fingerprints).mean() < _NOTABLE_SHARE:
        return is_new
    for first in range(0, len(sums), _SECTION):
        section, earlier = is_new[first : first + _SECTION], np.flatnonzero(is_new[: first + _SECTION])
        probes = np.minimum(np.arange(0, len(section), _SPAN) + _SPAN // 2, len(section) - 1) + first
        found = occurred_before(probes, earlier, fingerprints[earlier])
        # Replays come in long runs, so a probe's neighbours outvote it.
        replayed = running_mean(found.astype(np.float32), 5) > 0.3
        section[:] = ~replayed.repeat(_SPAN)[: len(section)]
    if not is_new.any():  # In a short loop, they outvote even its first playing.
        is_new[:_SPAN] = True
    return is_new
