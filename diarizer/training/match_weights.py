"""Fitting the match rule's weights: a logistic regression from the cues of two clips to whether they are one person's."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from diarizer.match_rule import CUES, TRAITS, MatchRule
from diarizer.recognition.embeddings import Embedding, embed
from diarizer.recognition.scores import Profiles, cues_between, line_of, profiles_of
from diarizer.training.clips import Clip
from gmmspec import Array

_PEOPLE_ON_A_LINE, _LEAST_ENROLLED = (0, 0, 5, 12, 12), 4  # The latter is in seconds.
_MOST_OF_STRANGERS = 60_000  # Trials for each of those.
_SHARE_OF_ONE_PERSON = 0.1  # Of the trials' weight. A small one makes the fit right where names are decided.
_PULL = 1e-6  # Towards the weights that the fit starts from, which so stay where the trials say nothing.
_FULL_TRUST = 20  # With fewer people than this, the pull is stronger.
_STEPS = 60
_UPPER = np.triu_indices(len(TRAITS))


class Trials(NamedTuple):
    """Those of one kind. Each array has a row for each."""

    people: Array  # (trials, 2)
    cues: Array
    traits: Array  # (trials, 2, traits)

    @property
    def is_same(self) -> Array:
        return np.asarray(self.people[:, 0] == self.people[:, 1])

    def rows(self, wanted: Array) -> "Trials":
        return Trials(*(values[wanted] for values in self))


def _trials(clips: Sequence[Clip], profiles: Profiles, rule: MatchRule, rng: np.random.Generator) -> Trials:
    """Two clips of one recording make none, since they share its day, its microphone and perhaps its words."""
    people, recordings, is_narrow = map(
        np.array, zip(*((c.person, c.recording, c.is_narrow) for c in clips), strict=True)
    )
    # The rare clip whose band is misjudged would teach its kind of trial to another pair of bands.
    is_judged = profiles.traits[:, TRAITS.index("narrowness")] == is_narrow
    pairs, is_same = np.triu(np.outer(is_judged, is_judged), 1), people[:, None] == people
    if profiles.traits[:, TRAITS.index("adaptation")].any():
        pairs &= is_narrow[:, None] | is_narrow  # A line changes no others.
    of_one, of_two = (
        np.argwhere(pairs & is_same & (recordings[:, None] != recordings)),
        np.argwhere(pairs & ~is_same),
    )
    chosen = np.vstack([of_one, rng.permutation(of_two)[:_MOST_OF_STRANGERS]])
    return Trials(
        people[chosen], cues_between(profiles, profiles, rule)[:, *chosen.T].T, profiles.traits[chosen]
    )


def trials_among(clips: Sequence[Clip], rule: MatchRule) -> Trials:
    """Twice without a line, and then with those of a few and of more of the people, as if they were enrolled."""
    rng, embeddings = np.random.default_rng(0), embed([clip.statistics for clip in clips], rule)
    enrolments: dict[str, list[Embedding]] = {}
    for clip, embedding in zip(clips, embeddings, strict=True):
        if clip.is_narrow and embedding.seconds >= _LEAST_ENROLLED:
            enrolments.setdefault(clip.person, []).append(embedding)
    parts, people = [], list(enrolments.values())
    for count in _PEOPLE_ON_A_LINE:
        drawn = [people[index] for index in rng.permutation(len(people))[:count]]
        line = line_of([own[rng.integers(len(own))] for own in drawn], rule)
        parts.append(_trials(clips, profiles_of(embeddings, rule, line), rule, rng))
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))


def kinds_of_trials(folders: Sequence[Sequence[Clip]], rule: MatchRule) -> list[Trials]:
    """One kind for each folder's clips. Where simulations outnumber the sound as it was recorded, that makes another."""
    recorded = [[clip for clip in clips if not clip.is_simulated] for clips in folders]
    outnumbered = [own for own, clips in zip(recorded, folders, strict=True) if len(own) < len(clips) / 2]
    return [trials_among(clips, rule) for clips in (*folders, *outnumbered)]


def _terms(trials: Trials, cues: int) -> Array:
    """(trials, terms): each of the first cues times each product of two traits, whichever side they are of."""
    products = trials.traits[:, 0, :, None] * trials.traits[:, 1, None, :]
    symmetric = (products + products.transpose(0, 2, 1))[:, *_UPPER] / 2
    return np.asarray((trials.cues[:, :cues, None] * symmetric[:, None, :]).reshape(len(products), -1), float)


def _counts(trials: Trials) -> Array:
    """How much each counts. They add up to about 1.

    Each pairing of bands has weights of its own, so each gets the same share of trials of one person.
    A rare pairing counts for less, but not in proportion.
    """
    counts, narrow_sides = (
        np.zeros(len(trials.cues)),
        trials.traits[:, :, TRAITS.index("narrowness")].sum(axis=1),
    )
    for pairing in (narrow_sides == sides for sides in (0, 1, 2)):
        of_one, of_two = pairing & trials.is_same, pairing & ~trials.is_same
        if of_one.any() and of_two.any():
            share = np.sqrt(of_two.sum() / (~trials.is_same).sum())
            counts[of_one] = share * _SHARE_OF_ONE_PERSON / of_one.sum()
            counts[of_two] = share * (1 - _SHARE_OF_ONE_PERSON) / of_two.sum()
    return np.asarray(counts / max(counts.sum(), 1))


def _fitted(kinds: Sequence[Trials], cues: int, start: Array) -> Array:
    """(all cues, traits, traits), by Newton's method. Each kind weighs the same."""
    terms = np.vstack([_terms(each, cues) for each in kinds])
    is_same, counts = (
        np.hstack([each.is_same for each in kinds]),
        np.hstack(list(map(_counts, kinds))) / len(kinds),
    )
    people = len(np.unique(np.concatenate([each.people[each.is_same] for each in kinds])))
    pull = _PULL * max(_FULL_TRUST / people, 1) ** 4 * np.eye(terms.shape[1])
    origin = (start * (2 - np.eye(len(TRAITS))))[:cues, *_UPPER].ravel()
    prior_odds, vector = log(_SHARE_OF_ONE_PERSON / (1 - _SHARE_OF_ONE_PERSON)), origin.copy()
    for _ in range(_STEPS):
        chances = special.expit(terms @ vector + prior_odds)
        slope = counts * (chances - is_same) @ terms + pull @ (vector - origin)
        curvature = terms.T * (counts * chances * (1 - chances)) @ terms + pull
        step = linalg.solve(curvature, slope, assume_a="pos")
        # Far from the best fit, a whole step overshoots.
        vector -= step / max(np.sqrt(counts @ (terms @ step) ** 2), 1)
        if np.abs(step).max() < 1e-3:
            break
    upper = np.zeros_like(start)
    upper[:cues, *_UPPER] = vector.reshape(cues, -1)
    return np.asarray((upper + upper.transpose(0, 2, 1)) / 2)


def fitted_weights(kinds: Sequence[Trials], start: Array) -> Array:
    """Those of a `MatchRule`, from some kinds of trials. Without any, they are the start."""
    if not (kinds := [each for each in kinds if 0 < each.is_same.sum() < len(each.is_same)]):
        return start
    return np.array([_fitted(kinds, len(CUES), start[0]), _fitted(kinds, CUES.index("wide") + 1, start[1])])
