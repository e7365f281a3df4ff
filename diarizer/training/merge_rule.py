"""Fitting the merge rule, and the choice of the best round, to conversations whose speakers are known."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from diarizer.cluster import cluster
from diarizer.merge_rule import MergeRule
from diarizer.speakers.bayes import BayesModel
from diarizer.speakers.consensus import CANDIDATES
from diarizer.speakers.pairs import Speaker
from diarizer.training.labelled import Labelled, weights_by_kind
from gmmspec import Array

# Merge what is near, small and not set off by a gap. It orders the merges that are learned from, and the fit is
# drawn towards it where the conversations say little.
PLAIN_MERGE_RULE = MergeRule.linear(constant=8, distance=-2, size=-2.5, gap=-4, length=1)
_ROUNDS_BEFORE, _ROUNDS_AFTER = 4, 12  # Those to choose among, around the right number of speakers.
_BENDS = 6  # In one fit.
# Fits from different starts agree on the conversations but not on new ones, so their log odds are averaged.
_FITS = 3
_PULL = 1.5  # Towards the plain rule, on cues of unit spread.
# A pair counts for more the more speech is at stake, but not in proportion.
_STAKE_POWER, _LEAST_STAKE = 0.6, 0.003
# In choosing a round, a wrong number of speakers is as bad as this share of wrong speech.
_COUNT_COST = 0.025


class Trace(NamedTuple):
    """The rounds of the loop on one conversation, with the truth about them."""

    kind: str
    # For each pair that was tried.
    cues: Array
    is_same: Array
    stakes: Array  # The smaller speaker's share of the speech.
    # For each round near the right number of speakers.
    costs: Array
    merges: Array  # The cues of the merge that led to it, for all but the first.


class _Pair(NamedTuple):
    cues: Array
    is_same: bool
    stake: float
    gain: float


class _Examples(NamedTuple):
    """The pairs of many conversations, a row each."""

    cues: Array
    is_same: Array
    counts: Array  # How much each counts in a fit.


class _Recorder(BayesModel):
    """It notes the pairs that the loop tries."""

    def __init__(self, conversation: Labelled) -> None:
        super().__init__(conversation.blocks, conversation.spread, PLAIN_MERGE_RULE)
        self._truth = conversation.truth[self.training_indices] / conversation.truth.sum()
        self.tried: list[_Pair] = []

    def gain(self, a: Speaker, b: Speaker) -> float:
        ours, theirs = self._truth[a.blocks].sum(axis=0), self._truth[b.blocks].sum(axis=0)
        cues = self.pairs.between(a, b)
        gain = float(self.rule.log_odds(cues))
        self.tried.append(_Pair(cues, ours.argmax() == theirs.argmax(), min(ours.max(), theirs.max()), gain))
        return gain


def trace(conversation: Labelled) -> Trace | None:
    """None if the conversation is too short to leave any decision."""
    model, count = _Recorder(conversation), conversation.truth.shape[1]
    pairs: list[_Pair] = []
    costs: list[float] = []
    merges: list[Array] = []
    for speakers in cluster(model, CANDIDATES, max(count - _ROUNDS_AFTER, 1), least_gain=-inf):
        tried, model.tried = model.tried, []  # By the round before, of which the best led to this one.
        best = [max(tried, key=lambda pair: pair.gain)] if tried else []
        if costs:
            pairs += tried
            merges.append(best[0].cues)
        else:
            pairs += best  # An early round is seldom in doubt, but the rule must know not to stop at one.
        if len(speakers) <= count + _ROUNDS_BEFORE:
            right = conversation.right_frames(model.block_labels(speakers)).sum() / conversation.truth.sum()
            costs.append(1 - right + _COUNT_COST * (len(speakers) != count))
    if not merges:
        return None
    cues, is_same, stakes, _ = map(np.array, zip(*pairs, strict=True))
    return Trace(conversation.kind, cues, is_same, stakes, np.array(costs), np.array(merges))


def _regression(
    pairs: _Examples, weights: Array, bend_count: int, seed: int = 0
) -> tuple[Array, Array, Array]:
    """A logistic regression that is drawn towards `weights`. Returns its weights, bends and bend weights."""
    cues, is_same, counts = pairs
    # The cues are centred and scaled for the fit alone.
    scales = np.maximum(cues.std(axis=0), 0.1)
    to_standard = np.diag(1 / scales)
    to_standard[0] = -cues.mean(axis=0) / scales  # The first cue is the constant.
    to_standard[0, 0] = 1
    rows, width = cues @ to_standard, cues.shape[1]
    start = np.concatenate([np.linalg.solve(to_standard, weights), np.zeros((width + 1) * bend_count)])

    def unpacked(vector: Array) -> tuple[Array, Array, Array]:
        weights, bends, bend_weights = np.split(vector, [width, width + width * bend_count])
        return weights, bends.reshape(width, bend_count), bend_weights

    def loss_and_slope(vector: Array) -> tuple[float, Array]:
        weights, bends, bend_weights = unpacked(vector)
        bent = np.tanh(rows @ bends)
        odds = rows @ weights + bent @ bend_weights
        errors = counts * (special.expit(odds) - is_same)
        through_bends = rows.T @ (np.outer(errors, bend_weights) * (1 - bent**2))
        slope = np.concatenate([errors @ rows, through_bends.ravel(), errors @ bent])
        moved = vector - start
        loss = counts @ (np.logaddexp(0, odds) - is_same * odds) + _PULL / 2 * moved @ moved
        return loss, slope + _PULL * moved

    # At zero the bends are all alike, and would stay so.
    first = start + np.random.default_rng(seed).normal(0, 0.2, len(start))
    weights, bends, bend_weights = unpacked(
        optimize.minimize(loss_and_slope, first, jac=True, method="L-BFGS-B").x
    )
    return to_standard @ weights, to_standard @ bends, bend_weights


def _examples_of(traces: Sequence[Trace]) -> _Examples:
    """All kinds count alike in total. Otherwise those with many speakers, and so many pairs, would set the rule for calls too."""
    weights = weights_by_kind([each.kind for each in traces])
    pairs = [len(each.stakes) for each in traces]
    stakes = np.concatenate([each.stakes for each in traces])
    counts = weights.repeat(pairs) * (stakes + _LEAST_STAKE) ** _STAKE_POWER
    kinds = np.unique([each.kind for each in traces], return_inverse=True)[1].repeat(pairs)
    totals = np.bincount(kinds, counts)
    return _Examples(
        np.concatenate([each.cues for each in traces]),
        np.concatenate([each.is_same for each in traces]),
        counts * totals.mean() / totals[kinds],
    )


def _with_bends(pairs: _Examples) -> MergeRule:
    """The rule whose log odds are the mean of several fits."""
    fits = [_regression(pairs, PLAIN_MERGE_RULE.weights, _BENDS, seed) for seed in range(_FITS)]
    weights, bends, bend_weights = zip(*fits, strict=True)
    return PLAIN_MERGE_RULE._replace(
        weights=np.mean(weights, axis=0), bends=np.hstack(bends), bend_weights=np.hstack(bend_weights) / _FITS
    )


def _calibrated(rule: MergeRule, pairs: _Examples) -> MergeRule:
    """With new linear weights, and one factor on all the bends. What they add together is taken as one more cue."""
    bent = np.tanh(pairs.cues @ rule.bends) @ rule.bend_weights
    widened = pairs._replace(cues=np.column_stack([pairs.cues, bent]))
    weights, _, _ = _regression(widened, np.append(rule.weights, 1), bend_count=0)
    return rule._replace(weights=weights[:-1], bend_weights=weights[-1] * rule.bend_weights)


def _with_fitted_choice(rule: MergeRule, traces: Sequence[Trace]) -> MergeRule:
    """The sharpness and bonus under which the rounds that err least are likeliest."""
    weights = weights_by_kind([each.kind for each in traces])
    gains = [np.concatenate([[0], rule.log_odds(each.merges)]) for each in traces]
    wanted = [special.softmax(-each.costs / _COUNT_COST) for each in traces]

    def loss(choice: Array) -> float:
        sharpness, bonus = choice
        chances = (special.log_softmax(np.cumsum(sharpness * own + bonus)) for own in gains)
        fits = [target @ chance for target, chance in zip(wanted, chances, strict=True)]
        return float(_PULL * ((sharpness - 1) ** 2 + bonus**2) - weights @ fits)

    best = optimize.minimize(loss, [1.0, 0.0], bounds=[(0.1, None), (None, None)]).x
    return rule._replace(sharpness=float(best[0]), bonus=float(best[1]))


def fit_merge_rule(traces: Sequence[Trace], calibration: Sequence[Trace] = ()) -> MergeRule:
    """All of the rule but its confidence. The bends, which hold most of its numbers, never see the `calibration`."""
    rule = _with_bends(_examples_of(traces)) if traces else PLAIN_MERGE_RULE
    all_traces = [*traces, *calibration]
    if calibration:
        rule = _calibrated(rule, _examples_of(all_traces))
    return _with_fitted_choice(rule, all_traces) if all_traces else rule
