"""Fitting the speech rule."""

from dataclasses import replace

import numpy as np
import pytest
from scoring import read_reference
from support import EXAMPLE, sound_of

from diarizer import Turn
from diarizer.features import Spectrogram
from diarizer.prior import Prior
from diarizer.segmentation.speech import find_speech
from diarizer.training.speech_rule import PLAIN_SPEECH_RULE, fit_speech_rule

PRIOR = Prior.load()
MIXTURES = [PRIOR.speech, PRIOR.nonspeech]
SPECTROGRAM = Spectrogram([sound_of(EXAMPLE)])
TURNS = [Turn(span.start, span.end, who) for span, _, who in read_reference(EXAMPLE).itertracks(True)]
WITHOUT_PAUSES = [Turn(0, len(SPECTROGRAM) / 100, "everybody")]


def errors(rule):
    """The share of the frames that the rule gets wrong."""
    spoken = np.zeros(len(SPECTROGRAM), bool)
    for turn in TURNS:
        spoken[round(100 * turn.start) : round(100 * turn.end)] = True
    return (find_speech(SPECTROGRAM, replace(PRIOR, speech_rule=rule)) != spoken).mean()


def test_without_conversations_the_start_is_kept_and_is_sensible():
    assert fit_speech_rule(MIXTURES, [], []) == PLAIN_SPEECH_RULE
    unusable = [(SPECTROGRAM, TURNS), (Spectrogram([]), [])]
    assert fit_speech_rule(MIXTURES, unusable, [0, 1], PRIOR.speech_rule) == PRIOR.speech_rule
    assert errors(PLAIN_SPEECH_RULE) < 0.05


def test_a_poor_start_is_mended():
    poor = PLAIN_SPEECH_RULE._replace(weights=(-5.0, *PLAIN_SPEECH_RULE.weights[1:]), least_peak=4.0)
    assert errors(poor) > 0.5
    assert errors(fit_speech_rule(MIXTURES, [(SPECTROGRAM, TURNS)], [1], poor)) < 0.05


def test_the_heavier_conversation_decides_what_a_pause_is():
    both = [(SPECTROGRAM, TURNS), (SPECTROGRAM, WITHOUT_PAUSES)]
    tight, loose = (fit_speech_rule(MIXTURES, both, weights) for weights in ([1, 0.01], [0.01, 1]))
    assert tight.pause < 1 < loose.pause
    assert fit_speech_rule(MIXTURES, both, [100, 1]) == tight


@pytest.mark.parametrize("weights", [[], [-1], [np.nan], [1, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="needs one weight"):
        fit_speech_rule(MIXTURES, [(SPECTROGRAM, TURNS)], weights)
