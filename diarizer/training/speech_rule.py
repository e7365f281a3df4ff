"""Fitting the speech rule to conversations in which it is known who spoke when."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import optimize, special

from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.features.windows import runs
from diarizer.result import Turn, joined
from diarizer.segmentation.cues import CUE_FRAMES, cues_and_levels
from diarizer.segmentation.evidence import (
    REACH,
    best_ratio,
    between_silences,
    near_certain,
    ratios,
    terms,
    weighed,
)
from diarizer.segmentation.speech import adapted, decided
from diarizer.speech_rule import TERMS, SpeechRule
from diarizer.training.conversations import varied_conversations
from diarizer.training.labelled import Conversation
from gmmspec import GMM, Array, Frames

# Believe the mixtures, and bridge what is short. It owes nothing to any labelled recording.
PLAIN_SPEECH_RULE = SpeechRule(
    tuple({"ratio": 0.5, "enclosed": 3.0}.get(name, 0.0) for name in TERMS),
    certain_ratio=5.5,
    sure_ratio=4.0,
    relevance=50.0,
    least_ratio=-4.0,
    least_level=-9.0,
    least_peak=2.0,
    pause=0.6,
)
_CHOICES = {
    "certain_ratio": (4.0, 4.5, 5.0, 5.5, 6.0, 6.5),
    "sure_ratio": (2.0, 4.0, 6.0),
    "relevance": (15.0, 50.0, 150.0),
    # These two may only tighten: what they do for the speaker models does not show in the errors counted here.
    "least_ratio": (-4.0, -3.0, -2.0),
    "least_level": (-9.0, -8.0, -7.0),
    "least_peak": (0.0, 1.0, 2.0, 3.0, 4.0),
    "pause": (0.2, 0.4, 0.5, 0.6, 0.7, 0.9, 1.2),
}
_STEP_RATE = FRAME_RATE // CUE_FRAMES
_COLLAR = _STEP_RATE // 4  # Labels are not exact, so this near a boundary they count for less.
_COLLAR_WEIGHT = 0.3
_OPENING = 240 * FRAME_RATE
_MOST_SIMULATED, _LONGEST_SIMULATED = 100, 150  # Conversations, and seconds.
_INTERLUDE_CHANCE = (
    0.35  # With none, music between talk passes for speech. With many, faint speech is missed.
)
_WRONG_LABELS = 0.1  # The assumed share. Labels call long silences speech, and leave out some talk.
_PULL = 30  # Towards the starting weights, on terms of unit spread.
_LEAST_GAIN = 0.05  # A limit moves only to mend this share of the errors, and at least a second of them.


class _Example:
    """One conversation, step by step."""

    def __init__(
        self, mixtures: list[GMM], spectrogram: Spectrogram, turns: Sequence[Turn], weight: float
    ) -> None:
        rows, self._levels = cues_and_levels(spectrogram)
        self._mixtures, self._cues = mixtures, Frames(rows)
        self._first_ratios = ratios(mixtures, self._cues)
        self._best_ratio = best_ratio(self._first_ratios)
        self._terms: dict[tuple[float, float], Array] = {}

        talkers, self.weights = np.zeros(len(rows), int), np.full(len(rows), weight)
        self._speakers = np.full(len(rows), -1)
        numbers: dict[str, int] = {}
        for turn in joined(turns, 1 / FRAME_RATE):
            first, end = (max(round(time * _STEP_RATE), 0) for time in (turn.start, turn.end))
            talkers[first:end] += 1
            self._speakers[first:end] = numbers.setdefault(turn.speaker, len(numbers))
            for edge in (first, end):
                self.weights[max(edge - _COLLAR, 0) : edge + _COLLAR] = weight * _COLLAR_WEIGHT
        self.weights[talkers > 1] = weight * _COLLAR_WEIGHT
        self.spoken = talkers > 0
        if self.spoken.any():
            known = np.flatnonzero(self.spoken)
            nearest = np.rint(np.interp(np.arange(len(rows)), known, np.arange(len(known)))).astype(int)
            self._speakers = self._speakers[known[nearest]]

    def terms(self, rule: SpeechRule) -> Array:
        if (key := (rule.sure_ratio, rule.relevance)) not in self._terms:
            ratio = ratios(adapted(self._mixtures, self._cues, self._first_ratios, rule), self._cues)
            self._terms = {key: terms(between_silences(np.column_stack([ratio, self._levels])))[REACH:-REACH]}
        return self._terms[key]

    def errors(self, rule: SpeechRule) -> float:
        """The weight of the missed and the false steps, if the speakers are told apart without fault."""
        rows = self.terms(rule)
        found = decided(weighed(rows, rule), near_certain(rows[:, TERMS.index("ratio")], rule), rule)
        if self._best_ratio < rule.certain_ratio:
            # To hear nobody where somebody speaks must never pay, however many false steps it saves.
            found = found & ~self.spoken if self.spoken.any() else np.zeros_like(found)
        for start, end, spoken in runs(found):
            is_short_pause = (
                not spoken and start > 0 and end < len(found) and end - start < rule.pause * _STEP_RATE
            )
            if is_short_pause and self._speakers[start - 1] == self._speakers[end]:
                found[start:end] = True
        return float(self.weights[found != self.spoken].sum())


def _with_fitted_weights(rule: SpeechRule, examples: Sequence[_Example], start: SpeechRule) -> SpeechRule:
    """A logistic regression that allows for wrong labels, so that no step can pull with more than a set force."""
    rows = np.concatenate([example.terms(rule) for example in examples], dtype=float)
    signs = np.where(np.concatenate([example.spoken for example in examples]), 1, -1)
    counts = np.concatenate([example.weights for example in examples])
    # A term that hardly varies in these examples must still be held near its start.
    spreads = np.maximum(rows.std(axis=0), 0.3)
    rows *= signs[:, None] / spreads
    first = np.array(start.weights) * spreads

    def loss_and_slope(weights: Array) -> tuple[float, Array]:
        right = special.expit(rows @ weights)
        chance = _WRONG_LABELS + (1 - 2 * _WRONG_LABELS) * right
        slopes = (1 - 2 * _WRONG_LABELS) * right * (1 - right) / chance
        moved = weights - first
        return _PULL / 2 * moved @ moved - counts @ np.log(chance), _PULL * moved - (counts * slopes) @ rows

    best = optimize.minimize(loss_and_slope, first, jac=True, method="L-BFGS-B").x
    return rule._replace(weights=tuple((best / spreads).tolist()))


def _with_best_limit(rule: SpeechRule, name: str, examples: Sequence[_Example]) -> SpeechRule:
    def errors(candidate: SpeechRule) -> float:
        return sum(example.errors(candidate) for example in examples)

    present = errors(rule)
    changes: list[dict[str, Any]] = [
        {name: value} for value in _CHOICES[name] if value != getattr(rule, name)
    ]
    candidates = [rule._replace(**change) for change in changes]
    fewest, best = min((errors(candidate), candidate) for candidate in candidates)
    return best if present - fewest > max(_LEAST_GAIN * present, _STEP_RATE) else rule


def fit_speech_rule(
    mixtures: Sequence[GMM],
    conversations: Sequence[tuple[Spectrogram, Sequence[Turn]]],
    weights: Sequence[float],
    start: SpeechRule = PLAIN_SPEECH_RULE,
) -> SpeechRule:
    """The rule that errs least on the conversations, and stays near `start` where they say little.

    Args:
        mixtures: Of speech and of other sound, as `train_detector` returns them.
        conversations: One without turns is an example of sound in which nobody speaks.
        weights: For each conversation, how much one second of it counts. Only their proportions matter.
        start: The answer if there are no conversations.
    """
    if len(weights) != len(conversations) or not all(0 <= weight < np.inf for weight in weights):
        raise ValueError("each conversation needs one weight, which is finite and not negative")
    examples = [
        _Example(list(mixtures), spectrogram, turns, weight / max(weights))
        for (spectrogram, turns), weight in zip(conversations, weights, strict=True)
        if weight and len(spectrogram)
    ]
    if not examples:
        return start
    rule = _with_fitted_weights(start, examples, start)
    for name in _CHOICES:
        rule = _with_best_limit(rule, name, examples)
    return _with_fitted_weights(rule, examples, start)


def train_speech_rule(
    mixtures: Sequence[GMM],
    given: Sequence[Conversation],
    speech: Sequence[Array],
    others: Sequence[Array],
    rng: np.random.Generator,
) -> SpeechRule:
    """On the first minutes of the given conversations, and of ones that are simulated from single voices.

    The simulations supply the rooms, noises and music that the others may lack. Every kind weighs the same, since
    each has its own way of labelling pauses.
    """
    voices = {str(number): sound for number, sound in enumerate(speech)}
    count = min(len(voices), _MOST_SIMULATED)
    simulated = varied_conversations(rng, voices, others, count, _LONGEST_SIMULATED, _INTERLUDE_CHANCE)
    conversations = [
        *given,
        *(Conversation("simulated", Spectrogram([sound]), turns) for sound, turns in simulated),
    ]
    openings = [
        (Spectrogram.over(Spectrogram.packed(each.spectrogram[:_OPENING])), each.turns)
        for each in conversations
    ]
    frames: Counter[str] = Counter()
    for each, (opening, _) in zip(conversations, openings, strict=True):
        frames[each.kind] += len(opening)
    # A kind of which there is very little must not make the others count for nothing.
    weights = [1 / max(frames[each.kind], 3 * _OPENING) for each in conversations]
    return fit_speech_rule(mixtures, openings, weights)
