"""The locations that a recording's speech comes from, such as the chairs at a table, and how much comes from each."""

from typing import NamedTuple

import numpy as np

from diarizer.features.recording import SteeredResponses
from gmmspec import Array

_MOST_LOCATIONS, _MOST_EXAMPLES, _LEAST_EXAMPLES = 24, 3000, 4
_LEAST_STEADINESS = 0.35
_LEAST_NOVELTY = 0.25


class Locations(NamedTuple):
    activity: Array  # (blocks, locations). A typical block of one speaker has 1.
    matches: Array  # (blocks, locations), the correlation of each block with each location.
    likeness: Array  # (locations, locations), likewise, but forgiving a lean.


def _unit(rows: Array) -> Array:
    return np.asarray(rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-20))


def _nonnegative_mixtures(products: Array, gram: Array) -> Array:
    """Least squares by coordinate descent, given each row's products with the templates, and theirs."""
    amounts = np.zeros(products.shape[::-1], np.float32)
    for _ in range(12):
        for index, row in enumerate(gram):
            amounts[index] = np.maximum(amounts[index] + (products[:, index] - row @ amounts) / row[index], 0)
    return amounts.T


def _templates(examples: Array, steadiness: float, nearness: Array) -> Array:
    """The means of dense groups of unit responses, except those that are a blend of others, as overlap is."""
    near, open_ = examples @ examples.T > 0.85 * steadiness, np.ones(len(examples), bool)
    counts, templates = near.sum(axis=1), np.zeros((0, examples.shape[1]), np.float32)
    while len(templates) < _MOST_LOCATIONS and (counts * open_).max() >= _LEAST_EXAMPLES:
        members = near[seed := (counts * open_).argmax()] & open_
        halves = _unit(np.array([examples[members][half::2].sum(axis=0) for half in (0, 1)]))
        # Judging by two halves, whose noise differs, keeps noise from passing for novelty.
        blurred = templates @ nearness
        rests = halves - _nonnegative_mixtures(halves @ blurred.T, templates @ blurred.T) @ templates
        if rests[0] @ nearness @ rests[1] > _LEAST_NOVELTY * (halves[0] @ nearness @ halves[0]):
            templates = np.vstack([templates, _unit(examples[members].sum(axis=0))])
        open_[members] = open_[seed] = False
        counts -= near[members].sum(axis=0)
    return templates


def _steady_noise(responses: Array, positions: Array) -> Array:
    """The unit response of a fan or the like, which fills the pauses; or zeros."""
    pauses = np.setdiff1d(np.arange(len(responses)), np.concatenate([positions, positions + 1]))
    pauses = _unit(responses[pauses[:: len(pauses) // 500 + 1]].astype(np.float32))
    if len(pauses) >= _LEAST_EXAMPLES and np.median(pauses @ (usual := _unit(pauses.sum(axis=0)))) > 0.5:
        return usual
    return np.zeros(responses.shape[1], np.float32)


def find_locations(directions: SteeredResponses, positions: Array) -> Locations | None:
    """For the blocks at `positions`, which hold speech. None unless it clearly comes from several places."""
    starts = positions[: -3 or None][positions[3:] - positions[:-3] == 3]
    starts = starts[:: max(2, len(starts) // _MOST_EXAMPLES + 1)]
    if len(starts) < 2 * _LEAST_EXAMPLES:
        return None
    noise = _steady_noise(directions.responses, positions)

    def responses(blocks: Array) -> Array:
        rows = directions.responses[blocks].astype(np.float32)
        return np.asarray(rows - np.outer(rows @ noise, noise))

    early, late = (responses(starts + lag) + responses(starts + lag + 1) for lag in (0, 2))
    steadiness = float(np.median(np.vecdot(_unit(early), _unit(late))))
    if steadiness < _LEAST_STEADINESS:
        return None
    if len(templates := _templates(_unit(early), steadiness, directions.nearness)) < 2:
        return None
    products, sizes = np.empty((len(positions), len(templates)), np.float32), np.empty((len(positions), 1))
    for first in range(0, len(positions), step := 4096):
        part = responses(positions[first : first + step])
        products[first : first + step] = part @ templates.T
        sizes[first : first + step] = np.linalg.norm(part, axis=1, keepdims=True)
    typical, likeness = np.median(products.max(axis=1)) + 1e-20, templates @ templates.T
    # A weak block is mostly noise, however well it matches.
    matches = products / np.maximum(sizes, 0.7 * typical)
    blurred = templates @ directions.nearness @ templates.T
    blurred /= np.sqrt(np.outer(blurred.diagonal(), blurred.diagonal()))
    return Locations(_nonnegative_mixtures(products, likeness) / typical, matches, blurred.astype(np.float32))
