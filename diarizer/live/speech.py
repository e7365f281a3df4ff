"""A stream's latest steps of speech detection, which are revised as more is heard."""

import numpy as np

from diarizer.features import FRAME_RATE
from diarizer.segmentation import fixed_rule
from diarizer.segmentation.cues import CUE_FRAMES
from diarizer.segmentation.evidence import REACH, best_ratio, log_odds, near_certain, silent_steps, smoothed
from diarizer.segmentation.speech import decided
from diarizer.speech_rule import SpeechRule
from gmmspec import Array

_OPEN_STEPS = 5 * FRAME_RATE // CUE_FRAMES


class RecentSpeech:
    """`likely` and `decided` have a flag for each step of the last five seconds.

    The first is a guess from the step's own evidence. The second also looks at the stretch that it lies in.
    """

    def __init__(self, rule: SpeechRule | None) -> None:
        self._rule, self._heard = rule, silent_steps(REACH + _OPEN_STEPS)
        self.likely = self.decided = np.zeros(_OPEN_STEPS, bool)
        self.has_spoken = False

    def advance(self, steps: int, latest: Array) -> None:
        """Move on by some steps. `latest` has rows of a ratio and levels for those, and new ones for some before."""
        self._heard = np.concatenate([self._heard[steps : steps - len(latest)], latest])
        ratios = self._heard[-_OPEN_STEPS:, 0]
        if self._rule is None:
            evidence = fixed_rule.smoothed(ratios)
            self.likely, self.decided = evidence > fixed_rule.THRESHOLD, fixed_rule.decided(evidence)
            self.has_spoken = self.has_spoken or fixed_rule.is_certain(evidence)
        else:
            # What is yet to come is taken to mirror the past, which keeps the talk as lively and as loud.
            odds = log_odds(np.concatenate([self._heard, self._heard[::-1][:REACH]]), self._rule)
            is_near_certain = near_certain(smoothed(self._heard[:, 0]), self._rule)[-_OPEN_STEPS:]
            self.likely, self.decided = odds > 0, decided(odds, is_near_certain, self._rule)
            self.has_spoken = self.has_spoken or best_ratio(ratios) >= self._rule.certain_ratio
