"""Speech detection, by the shipped rule and by the fixed one of older priors."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, signal
from support import EXAMPLE, STORED, sound_of

from diarizer import Stream
from diarizer.audio import RATE
from diarizer.features import Spectrogram
from diarizer.features.windows import runs
from diarizer.prior import Prior
from diarizer.segmentation import evidence
from diarizer.segmentation.cues import cues_and_levels
from diarizer.segmentation.speech import decided, find_speech
from diarizer.segmentation.turns import pause_within_turn
from diarizer.speech_rule import TERMS

SOUND = sound_of(EXAMPLE)
PRIOR = Prior.load()


def speech_in(sound, prior=PRIOR):
    return find_speech(Spectrogram([sound]), prior)


def edges(flags):
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()


def live_seconds(sound, prior):
    stream = Stream(prior=prior)
    return sum(turn.end - turn.start for turn in stream.feed(sound) + stream.flush())


@pytest.mark.parametrize("version", [1, 2])
def test_older_priors_find_the_speech_that_they_always_found(version, tmp_path):
    Prior.load(STORED / f"prior-{version}.npz").save(tmp_path / "upgraded.npz")
    prior = Prior.load(tmp_path / "upgraded.npz")
    found = edges(speech_in(SOUND, prior))
    assert (found[:8], len(found), sum(found)) == ([90, 1080, 1160, 1660, 1725, 2105, 2160, 2345], 36, 233640)
    assert pause_within_turn(prior) == 0.9

    # By frames, since the pauses that a turn bridges depend on who is thought to speak.
    stream = Stream(prior=prior)
    stream.feed(SOUND)
    stream.flush()
    found = edges(stream._session._memory.reported > 0)
    assert (len(found), sum(found)) == (34, 225680)


def test_silence_a_gain_and_a_shift_change_little():
    found = speech_in(SOUND)
    assert (speech_in(np.pad(SOUND, (0, RATE)))[: len(found)] != found).mean() < 0.001
    assert (speech_in(0.7 * SOUND) != found).mean() < 0.001
    assert (speech_in(SOUND[RATE // 50 :]) != found[2:]).mean() < 0.01


def test_a_speaker_who_is_20_decibels_quieter_is_still_heard():
    sound = SOUND.copy()
    sound[24 * RATE : int(34.3 * RATE)] /= 10
    found = speech_in(sound)[2420:3400]
    gaps = [end - start for start, end, spoken in runs(found) if not spoken]
    assert found.mean() > 0.9
    assert max(gaps, default=0) / 100 < pause_within_turn(PRIOR)  # So the turn stays whole.


def test_music_between_talk_is_not_speech(shared):
    talk = SOUND[: 24 * RATE]
    for path in (shared / "data" / "nonspeech").glob("music-*"):
        music = sound_of(path)
        found = speech_in(np.concatenate([talk, music * talk.std() / music.std(), talk]))
        assert found[:2400].mean() > 0.8
        assert found[2450:-2400].mean() < 0.02, path.name


def test_a_doubtful_stretch_is_speech_only_near_a_certain_word():
    rule, second = PRIOR.speech_rule, 20  # In steps.
    ratios, odds = np.zeros(30 * second), np.full(30 * second, -1.0)
    ratios[:second] = rule.certain_ratio
    for start in (3 * second, 20 * second):
        odds[start : start + second] = rule.least_peak + 1
    assert edges(decided(odds, evidence.near_certain(ratios, rule), rule)) == [3 * second, 4 * second]


def test_the_rule_is_the_priors_offline_and_live():
    deaf = replace(PRIOR, speech_rule=PRIOR.speech_rule._replace(least_peak=1e3))
    sound = SOUND[: 11 * RATE]
    assert speech_in(sound).sum() / 100 == pytest.approx(9.7, abs=0.5)
    assert live_seconds(sound, PRIOR) == pytest.approx(9.7, abs=0.5)
    assert not speech_in(sound, deaf).any()
    assert live_seconds(sound, deaf) == 0


def test_telephone_sound_is_known_even_under_added_noise():
    def wideband(sound):
        levels = cues_and_levels(Spectrogram([sound]))[1]
        heard = np.column_stack([np.full(len(levels), 8), levels])
        return evidence.terms(heard)[:, TERMS.index("wideband")].mean()

    sound = SOUND[: 20 * RATE]
    narrow = signal.resample_poly(signal.resample_poly(sound, 1, 2), 2, 1)
    assert wideband(sound) > 0.9
    assert wideband(narrow + np.random.default_rng(0).normal(0, sound.std() / 300, len(sound))) < 0.1


def test_working_in_parts_changes_no_odds(monkeypatch):
    rng = np.random.default_rng(0)
    heard = evidence.between_silences(4 * rng.standard_normal((3000, 5), np.float32))
    whole = evidence.log_odds(heard, PRIOR.speech_rule)
    monkeypatch.setattr(evidence, "_AT_ONCE", 700)
    np.testing.assert_allclose(evidence.log_odds(heard, PRIOR.speech_rule), whole, atol=1e-3)


@pytest.mark.parametrize("width", [9, 19, 243])
def test_the_windows_agree_with_scipy(width):
    values = np.random.default_rng(0).standard_normal(100, np.float32)
    most = ndimage.maximum_filter1d(values, width, mode="nearest")
    np.testing.assert_array_equal(evidence._most_around(values, width), most)
    mean = ndimage.uniform_filter1d(values, width, mode="constant")
    np.testing.assert_allclose(evidence._mean_around(values, width), mean, atol=1e-6)
