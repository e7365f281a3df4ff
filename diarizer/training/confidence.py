"""Calibrating the confidence: a logistic regression from a block's cues to whether its label is right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from diarizer.merge_rule import MergeRule
from diarizer.speakers.bayes import BayesModel
from diarizer.speakers.consensus import consensus
from diarizer.training.labelled import Labelled, weights_by_kind
from gmmspec import Array

_PULL = 0.01  # Towards zero. It only keeps the weights finite if no label is wrong.


class Outcome(NamedTuple):
    """How the diarizer labelled one conversation. Each array has a row for each block."""

    kind: str
    labels: Array
    cues: Array
    right: Array  # In frames, as is the following.
    wrong: Array


def outcome(conversation: Labelled, rule: MergeRule) -> Outcome:
    model = BayesModel(conversation.blocks, conversation.spread, rule)
    labels, cues = model.labels_and_cues(*consensus([model, *model.other_starts()]))
    right = conversation.right_frames(labels)
    return Outcome(conversation.kind, labels, cues, right, conversation.truth.sum(axis=1) - right)


def with_fitted_confidence(rule: MergeRule, outcomes: Sequence[Outcome]) -> MergeRule:
    if not outcomes:
        return rule
    # The errors of one conversation go together, so a long one is not that much more evidence.
    weights = weights_by_kind([each.kind for each in outcomes])
    weights /= [each.right.sum() + each.wrong.sum() + 2000 for each in outcomes]
    counts = weights.repeat([len(each.labels) for each in outcomes])
    cues = np.concatenate([each.cues for each in outcomes])
    right = counts * np.concatenate([each.right for each in outcomes])
    wrong = counts * np.concatenate([each.wrong for each in outcomes])

    def loss_and_slope(vector: Array) -> tuple[float, Array]:
        odds = cues @ vector
        loss = right @ np.logaddexp(0, -odds) + wrong @ np.logaddexp(0, odds) + _PULL / 2 * vector @ vector
        return loss, ((right + wrong) * special.expit(odds) - right) @ cues + _PULL * vector

    best = optimize.minimize(loss_and_slope, np.zeros(cues.shape[1]), jac=True, method="L-BFGS-B").x
    return rule._replace(confidence=best)
