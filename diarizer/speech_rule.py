"""The few fitted numbers that turn the speech detector's likelihood ratios into speech and pauses."""

from collections.abc import Mapping
from typing import NamedTuple

from diarizer.fitted_numbers import checked_numbers, named_arrays
from gmmspec import Array

# What the rule weighs at each step. `segmentation.evidence` measures them.
TERMS = (
    "constant",
    "ratio",
    "broad_ratio",
    "best_ratio",
    "relative_peak",
    "relative_level",
    "sound_in_word",
    "sound_in_phrase",
    "enclosed",
    "talk_share",
    "wideband",
    "wideband_talk_share",
    "wideband_stir",
)


class SpeechRule(NamedTuple):
    """`segmentation.speech` applies it, and `training.speech_rule` fits it."""

    weights: tuple[float, ...]  # For each of `TERMS`. The weighted sum is the log odds of speech.
    # Unless some second reaches it, nobody speaks. A stretch of speech needs a word nearby that does.
    certain_ratio: float
    sure_ratio: float  # The mixtures are adapted to the steps that lie beyond it, on either side.
    relevance: float  # The steps that move a component halfway.
    least_ratio: float  # Below this, a step is not speech, whatever surrounds it.
    least_level: float  # Nor is it below this level, relative to nearby speech, unless the ratio is certain.
    least_peak: float  # The log odds that a stretch of speech must reach somewhere.
    pause: float  # In seconds. A shorter pause does not end a speaker's turn.

    def to_arrays(self) -> dict[str, Array]:
        return named_arrays("speech_rule", self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "SpeechRule | None":
        """None if they hold no rule. Part of one is a `KeyError`, and an unusable one a `ValueError`."""
        if not any(name.startswith("speech_rule.") for name in arrays):
            return None
        weights = checked_numbers(arrays, "speech_rule.weights", (len(TERMS),))
        limits = [checked_numbers(arrays, f"speech_rule.{name}", ()) for name in cls._fields[1:]]
        rule = cls(tuple(weights.tolist()), *map(float, limits))
        if rule.relevance <= 0 or rule.sure_ratio < 0 or rule.pause < 0:
            raise ValueError("its speech rule has a limit that is out of range")
        return rule
