"""From the statistics of one person's speech to a vector that stands for the voice."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from diarizer.match_rule import MatchRule, SupervectorForm, unit
from diarizer.recognition.statistics import Enrolment, Statistics
from gmmspec import GMM, Array

ENOUGH_SECONDS = 120  # More speech than this hardly changes an embedding.


@dataclass(frozen=True, eq=False)
class Embedding:
    """One speaker's voice. `diarizer.compare` scores two."""

    # The views' parts in a row, each of length 1. The part of a view that is not known is zero.
    vector: Array = field(repr=False)
    seconds: float  # Of the speech that it comes from.
    prior: str  # The identity of the prior's match rule.


def supervector(statistics: Enrolment, background: GMM, centre: Array, form: SupervectorForm) -> Array:
    """How far each mean moves from the centre when it is adapted to the speech, in its own deviations.

    Each component counts by its weight, and less if the speech has few frames near it.
    """
    (counts, sums), weights = statistics, background.weights
    frames = counts + form.relevance * weights * len(weights)
    shifts = (sums - counts[:, None] * centre) / frames[:, None]
    moves = np.asarray(shifts / np.sqrt(background.covariances), np.float32)
    compressed = np.copysign(np.abs(moves) ** form.power, moves)
    return np.asarray(np.sqrt(weights)[:, None] * compressed, np.float32).ravel()


def compensated(supervectors: Array, basis: Array, shrinking: Array) -> Array:
    """Rows of length 1, with little left of the directions in which channels and words move one voice."""
    return unit(supervectors - (supervectors @ basis.T * (1 - shrinking)) @ basis)


def parts_of(vectors: Array, rule: MatchRule) -> list[Array]:
    """The columns of each view."""
    return np.split(vectors, np.cumsum([view.centre.size for view in rule.views])[:-1], axis=-1)


def embed(speakers: Sequence[Statistics], rule: MatchRule) -> list[Embedding]:
    vectors = np.zeros((len(speakers), sum(view.centre.size for view in rule.views)), np.float32)
    for index, (view, part) in enumerate(zip(rule.views, parts_of(vectors, rule), strict=True)):
        if rows := [row for row, statistics in enumerate(speakers) if index < len(statistics)]:
            supervectors = np.array(
                [supervector(speakers[row][index], view.background, view.centre, rule.form) for row in rows]
            )
            part[rows] = compensated(supervectors, rule.bases[index], view.shrinking)
    return [
        Embedding(vector, statistics[0].seconds, rule.identity)
        for vector, statistics in zip(vectors, speakers, strict=True)
    ]
