"""The log-likelihood ratio that two embeddings are of one person, for many pairs at once."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np

from diarizer.match_rule import TRAITS, MatchRule, unit
from diarizer.prior import Prior, as_prior, required_match_rule
from diarizer.recognition.embeddings import ENOUGH_SECONDS, Embedding, parts_of
from gmmspec import Array
from gmmspec.files import FilePath

_NEAREST_SHARE, _FEWEST_NEAREST = 0.1, 10  # Of the cohort.
_CHANCE = 0.01  # The deviation of a likeness outside the basis, which the cohort does not show.
_LEAST_SECONDS, _USUAL_SECONDS = 0.3, 10
_LEAST_NARROWNESS = 0.38
_FEWEST_ON_A_LINE, _ENOUGH_ON_A_LINE, _MOST_ADAPTATION = 4, 64, 0.85
_ADAPTATION = TRAITS.index("adaptation")
# In nats. With the wide view alone, strangers on real lines and poor channels pass up to twice as often.
_DOUBT_OF_ONE_VIEW = log(2)
_SCALE = 10  # It brings a view's cue to about the size of the others.


class Line(NamedTuple):
    """The telephone voices at hand. What they have in common would make any two seem alike, so it is taken out.

    Real lines, codecs and scripts differ too much for any training to foresee it.
    """

    vectors: Array  # One for each person.
    adaptation: float  # The share of their mean that is taken out of any voice on the telephone.


class Profiles(NamedTuple):
    """All that scoring needs of some embeddings. Each array has a row for each."""

    vectors: Array
    has_all_views: Array
    # In each view, the mean and the deviation of its likeness to the nearest of the cohort. Those are strangers
    # with a similar voice on a similar channel, so they show what a stranger can score.
    means: Array
    deviations: Array
    # In each view, its likeness to the mean of the line, and that of the line's own voices to each other.
    to_line: Array
    within_line: Array
    traits: Array

    def rows(self, wanted: Array | slice) -> "Profiles":
        return Profiles(*(values[wanted] for values in self))


def channels_of(coordinates: Array, shrinking: Array) -> Array:
    """The direction of what was taken out of embeddings, from their coordinates in the basis of their view."""
    return unit(coordinates / shrinking - coordinates)


def _conditions(vectors: Array, rule: MatchRule) -> tuple[Array, Array]:
    """Whether each has a narrow band, and its distance."""
    channels = channels_of(parts_of(vectors, rule)[0] @ rule.bases[0].T, rule.views[0].shrinking)
    narrowness, distance = (channels @ rule.probes[:-1] + rule.probes[-1]).T
    # A probe seldom reaches the ends of its range, least of all on real sound.
    return narrowness > _LEAST_NARROWNESS, (1.5 * distance - 0.25).clip(0, 1)


def line_of(people: Sequence[Embedding], rule: MatchRule) -> Line | None:
    """From embeddings of different people. None if too few of them are on the telephone."""
    vectors = np.array([each.vector for each in people], np.float32)
    if (
        len(people) < _FEWEST_ON_A_LINE
        or len(narrow := vectors[_conditions(vectors, rule)[0]]) < _FEWEST_ON_A_LINE
    ):
        return None
    # The mean of a few also holds much of their own voices.
    adaptation = min(len(narrow) / (len(narrow) + _FEWEST_ON_A_LINE), _MOST_ADAPTATION)
    return Line(narrow[:: len(narrow) // _ENOUGH_ON_A_LINE + 1], adaptation)


def _mean_without_nearest(likenesses: Array) -> Array:
    """Of each row. The nearest voice on a line may be the same person's."""
    return np.asarray((likenesses.sum(axis=1) - likenesses.max(axis=1)) / (likenesses.shape[1] - 1))


def profiles_of(embeddings: Sequence[Embedding], rule: MatchRule, line: Line | None = None) -> Profiles:
    """Profiles can be scored against each other only if they have one `line`."""
    vectors = np.array([each.vector for each in embeddings], np.float32)
    parts, (is_narrow, distances) = parts_of(vectors, rule), _conditions(vectors, rule)
    adaptations = is_narrow * (line.adaptation if line else 0)
    to_line, within_line = np.zeros((2, len(vectors), len(parts)), np.float32)

    nearest = []
    for index, (part, basis, view) in enumerate(zip(parts, rule.bases, rule.views, strict=True)):
        coordinates = part @ basis.T
        if line:
            on_line = parts_of(line.vectors, rule)[index]
            coordinates -= np.outer(adaptations, basis @ on_line.mean(axis=0))
            to_line[:, index] = _mean_without_nearest(part @ on_line.T)
            within_line[:, index] = _mean_without_nearest(on_line @ on_line.T).mean()
        count = max(round(_NEAREST_SHARE * len(view.cohort)), _FEWEST_NEAREST)
        nearest.append(np.sort(coordinates @ view.cohort.T, axis=1)[:, -count:])
    seconds = np.clip([each.seconds for each in embeddings], _LEAST_SECONDS, ENOUGH_SECONDS)
    traits = {
        "constant": np.ones(len(vectors)),
        "length": np.log(seconds / _USUAL_SECONDS),
        "narrowness": is_narrow,
        "distance": distances,  # From 0 to 1.
        "adaptation": adaptations,
    }
    return Profiles(
        vectors,
        np.asarray(parts[-1].any(axis=1)),
        np.column_stack([each.mean(axis=1) for each in nearest]),
        np.column_stack([np.hypot(each.std(axis=1), _CHANCE) for each in nearest]),
        to_line,
        within_line,
        np.array([traits[name] for name in TRAITS], np.float32).T,
    )


def cues_between(a: Profiles, b: Profiles, rule: MatchRule) -> Array:
    """(cues, a, b): 1, and in each view how far the likeness exceeds a stranger's."""
    cues = [np.ones((len(a.vectors), len(b.vectors)), np.float32)]
    share_a, share_b = a.traits[:, [_ADAPTATION]], b.traits[:, _ADAPTATION]
    for view, parts in enumerate(zip(parts_of(a.vectors, rule), parts_of(b.vectors, rule), strict=True)):
        likeness = parts[0] @ parts[1].T
        if share_a.any() or share_b.any():
            # The product of the two vectors, each less its share of the line's mean.
            likeness -= a.to_line[:, view, None] * share_b + share_a * b.to_line[:, view]
            likeness += share_a * share_b * b.within_line[:, view]
        for_a = (likeness - a.means[:, view, None]) / a.deviations[:, view, None]
        for_b = (likeness - b.means[:, view]) / b.deviations[:, view]
        cues.append((for_a + for_b) / (2 * _SCALE))
    return np.array(cues)


def scores_between(a: Profiles, b: Profiles, rule: MatchRule) -> Array:
    """(a, b), in nats."""
    cues = cues_between(a, b, rule)

    def weighed(weights: Array) -> Array:
        return np.asarray(np.einsum("cab,cab->ab", cues, a.traits @ weights.astype(np.float32) @ b.traits.T))

    if (has_all_views := a.has_all_views[:, None] & b.has_all_views).all():
        return weighed(rule.weights[0])
    return np.where(has_all_views, weighed(rule.weights[0]), weighed(rule.weights[1]) - _DOUBT_OF_ONE_VIEW)


def least_score(candidates: int, cost: float) -> float:
    """Bayes' threshold, if a wrong match costs `cost` missed ones.

    It takes a speaker to be a stranger as often as not, and otherwise any of the candidates alike.
    """
    return log(cost * candidates)


def compare(a: Embedding, b: Embedding, prior: FilePath | Prior | None = None) -> float:
    """The natural log of how much likelier two embeddings are if they are of one person than if they are of two.

    Args:
        prior: The one that made them, if it is not the one that ships.
    """
    rule = required_match_rule(as_prior(prior))
    for embedding in (a, b):
        if not isinstance(embedding, Embedding):
            raise TypeError(f"compare takes two embeddings of speakers, not a {type(embedding).__name__}")
        if embedding.prior != rule.identity:
            raise ValueError(
                "an embedding comes from another prior; give that prior, or embed the speaker again"
            )
    return float(scores_between(profiles_of([a], rule), profiles_of([b], rule), rule)[0, 0])
