"""The log odds of speech at each step, from the mixtures' ratio there and from what is heard around it."""

import numpy as np

from diarizer.features.filterbank import SILENCE
from diarizer.features.windows import running_mean
from diarizer.speech_rule import TERMS, SpeechRule
from gmmspec import GMM, Array, Frames, score_all

MOST_EVIDENCE = 8  # In nats. One odd step must not outvote its neighbours.
# In steps, from half a second to half a minute. The rule's weights decide how much each span smooths.
_WORD, _PHRASE, _SENTENCE, _PASSAGE, _SCENE = 9, 27, 81, 243, 729
_SECOND = 19  # An odd number of steps, so that a window has a centre.
_NEAR_CERTAIN = 161  # Four seconds to each side.
REACH = _SCENE // 2 + _PASSAGE // 2 + _PHRASE  # No step's odds depend on a step that is farther away.
_EMPTY_BAND = 6  # In nats. A voice does not fall off this much at a telephone's cutoff by itself.
_AT_ONCE = 20_000  # Steps. It bounds the memory.


def ratios(models: list[GMM], cues: Array | Frames) -> Array:
    """For each step, the log-likelihood ratio of speech against other sound."""
    speech, other = score_all(models, cues)
    return np.asarray(np.clip(speech - other, -MOST_EVIDENCE, MOST_EVIDENCE))


def smoothed(ratios: Array) -> Array:
    return running_mean(ratios, _WORD)


def best_ratio(ratios: Array) -> float:
    """Of any second. Music and noise can pass for speech, but only in passing."""
    return float(running_mean(smoothed(ratios), _SECOND).max())


def silent_steps(count: int) -> Array:
    """What is taken to be heard before and after a recording, so that adding silence to it changes nothing."""
    return np.tile(np.array([-MOST_EVIDENCE, SILENCE, 0, SILENCE, SILENCE], np.float32), (count, 1))


def _sigmoid(values: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(values / 2))


def _mean_around(values: Array, width: int) -> Array:
    """In a time that does not grow with the width. Beyond the ends lie zeros."""
    margin = np.zeros(width // 2)
    sums = np.cumsum(np.concatenate([[0], margin, values, margin]))
    return np.asarray((sums[width:] - sums[:-width]) / width, np.float32)


def _most_around(values: Array, width: int) -> Array:
    """Over an odd width. Each pass makes the window up to three times as wide."""
    most, span = np.concatenate([values[:1].repeat(width // 2), values, values[-1:].repeat(width // 2)]), 1
    while span < width:
        shift = min(span, (width - span) // 2)
        most = np.maximum(np.maximum(most[: -2 * shift], most[shift:-shift]), most[2 * shift :])
        span += 2 * shift
    return most


def near_certain(smoothed_ratios: Array, rule: SpeechRule) -> Array:
    """For each step, whether some word within a few seconds of it is certainly speech."""
    return np.asarray(_most_around(smoothed_ratios, _NEAR_CERTAIN) >= rule.certain_ratio)


def _dips_filled(values: Array, width: int) -> Array:
    """Those narrower than the width. Edges stay where they are."""
    return -_most_around(-_most_around(values, width), width)


def _enclosed(talk: Array, width: int) -> Array:
    """How surely there is talk both just before a step and just after it."""
    margin = np.zeros(width // 2, np.float32)
    most = _most_around(np.concatenate([margin, talk, margin]), width)
    return np.asarray(np.minimum(most[: len(talk)], most[-len(talk) :]))


def terms(heard: Array) -> Array:
    """(steps, TERMS), from rows of a ratio and the four `cues.step_levels`."""
    step_ratio, level, above_noise, below_cutoff, above_cutoff = np.ascontiguousarray(heard.T)
    ratio = _mean_around(step_ratio, _WORD)
    clear = _sigmoid(ratio) ** 2

    def in_nearby_speech(values: Array) -> Array:
        return np.asarray(_mean_around(clear * values, _SCENE) / _mean_around(clear, _SCENE))

    # Talk that is far quieter than the conversation is somebody else's, or an echo.
    peak = _most_around(level, _WORD)
    usual_peak = in_nearby_speech(peak)
    relative_peak = np.clip(peak - usual_peak, -MOST_EVIDENCE, 0)
    talk = clear * _sigmoid(relative_peak + MOST_EVIDENCE / 2)
    talk_share = _mean_around(talk, _PASSAGE)
    # Somebody who pauses but holds the floor still breathes and moves, and a room carries that. A line does not.
    quietest = -_most_around(np.where(level > SILENCE + 2, -level, -np.inf), _PASSAGE)
    stir = np.log(_mean_around(np.clip(level - quietest, 0, 3), _WORD) + 0.1)
    # Peaks are compared, because noise may have been added to telephone sound.
    wideband = in_nearby_speech(
        _most_around(below_cutoff, _PHRASE) - _most_around(above_cutoff, _PHRASE) < _EMPTY_BAND
    )
    measured = {
        "constant": np.ones_like(ratio),
        "ratio": ratio,
        "broad_ratio": _mean_around(step_ratio, _PHRASE),
        "best_ratio": _most_around(ratio, _PHRASE),
        "relative_peak": relative_peak,
        "relative_level": np.clip(_dips_filled(level, _SECOND) - usual_peak, -2 * MOST_EVIDENCE, 0),
        "sound_in_word": _dips_filled(above_noise, _WORD),
        "sound_in_phrase": _dips_filled(above_noise, _PHRASE),
        "enclosed": (_enclosed(talk, _WORD) + _enclosed(talk, _PHRASE)) / 2,
        "talk_share": talk_share,
        "wideband": wideband,
        "wideband_talk_share": wideband * talk_share,
        "wideband_stir": wideband * stir,
    }
    return np.array([measured[name] for name in TERMS]).T


def weighed(rows: Array, rule: SpeechRule) -> Array:
    """The log odds of speech, from rows of `terms`."""
    ratio, level = rows[:, TERMS.index("ratio")], rows[:, TERMS.index("relative_level")]
    # Labels forgive silence beside speech, but the speaker models would take it for a voice.
    audible = np.maximum(level - rule.least_level, ratio - rule.certain_ratio)
    ceiling = np.minimum(ratio - rule.least_ratio, audible)
    return np.asarray(np.minimum(rows @ np.array(rule.weights, np.float32), ceiling))


def between_silences(heard: Array) -> Array:
    return np.concatenate([silent_steps(REACH), heard, silent_steps(REACH)])


def log_odds(heard: Array, rule: SpeechRule) -> Array:
    """For all but the first and the last `REACH` steps."""
    firsts = range(0, len(heard) - 2 * REACH, _AT_ONCE)
    parts = (heard[first : first + _AT_ONCE + 2 * REACH] for first in firsts)
    return np.concatenate([weighed(terms(part)[REACH:-REACH], rule) for part in parts])
