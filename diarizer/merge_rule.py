"""The fitted numbers that say when two speakers are one, which round is best, and how sure a label is."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from diarizer.fitted_numbers import checked_numbers, named_arrays
from gmmspec import Array

# What is known of two speakers. `speakers.pairs` measures it, and says what each name means.
CUES = (
    "constant",
    "distance",
    "excess",
    "size",
    "smaller",
    "gap",
    "length",
    "count",
    "noise",
    "angle",
    "voice_angle",
    "leading",
    "broad",
    "drift",
    "pauses",
    "apart",
)
# What is known of a block's label. `speakers.confidence` measures it.
CONFIDENCE_CUES = ("constant", "posterior", "agreement", "margin", "misfit", "size", "alone", "noise")


class MergeRule(NamedTuple):
    """`training.merge_rule` fits it."""

    # The log odds that two speakers are one are linear in their cues, but for a few bends.
    weights: Array  # (cues,)
    bends: Array  # (cues, bends). Each column weighs the cues into the argument of a hyperbolic tangent.
    bend_weights: Array  # (bends,)
    # The log probability of a round is `sharpness` times the log odds of the merges that led to it, plus `bonus` for each.
    sharpness: float
    bonus: float
    confidence: Array  # (confidence cues,). The weighted sum is the log odds that a label is right.

    def log_odds(self, cues: Array) -> Array:
        """That two speakers are one, for each row of cues."""
        return np.asarray(cues @ self.weights + np.tanh(cues @ self.bends) @ self.bend_weights)

    def to_arrays(self) -> dict[str, Array]:
        return named_arrays("merge_rule", self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "MergeRule":
        """A missing part is a `KeyError`, and an unusable one a `ValueError`."""
        bends = arrays["merge_rule.bend_weights"].size
        return cls(
            checked_numbers(arrays, "merge_rule.weights", (len(CUES),)),
            checked_numbers(arrays, "merge_rule.bends", (len(CUES), bends)),
            checked_numbers(arrays, "merge_rule.bend_weights", (bends,)),
            float(checked_numbers(arrays, "merge_rule.sharpness", ())),
            float(checked_numbers(arrays, "merge_rule.bonus", ())),
            checked_numbers(arrays, "merge_rule.confidence", (len(CONFIDENCE_CUES),)),
        )

    @classmethod
    def linear(cls, **weights: float) -> "MergeRule":
        """One without bends that weighs only the named cues. Its confidence is the speaker's posterior."""
        return cls(
            np.array([weights.get(name, 0.0) for name in CUES]),
            np.zeros((len(CUES), 0)),
            np.zeros(0),
            sharpness=1.0,
            bonus=0.0,
            confidence=np.array([float(name == "posterior") for name in CONFIDENCE_CUES]),
        )
