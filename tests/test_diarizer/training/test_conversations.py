from itertools import groupby

import numpy as np
import pytest
import soundfile
from scipy import signal
from scoring import annotation, fair_der, read_reference
from support import EXAMPLE, assert_refused, command, sound_of

import diarizer
from diarizer.audio import RATE
from diarizer.training.channels import telephone, through_codec
from diarizer.training.conversations import introductions, simulate_conversation
from diarizer.training.labelled import references

SOUND, REFERENCE = sound_of(EXAMPLE), read_reference(EXAMPLE)
VOICES = {
    name: np.concatenate(
        [SOUND[int(s.start * RATE) : int(s.end * RATE)] for s in REFERENCE.label_timeline(name)]
    )
    for name in REFERENCE.labels()
}
HISS = [np.random.default_rng(0).standard_normal(RATE, np.float32)]
LINE = "SPEAKER {} 1 {} 1 <NA> <NA> ann <NA> <NA>\n"


@pytest.mark.parametrize("place", ["near", "far", "telephone"])
def test_the_turns_say_who_is_heard(place):
    sound, turns = simulate_conversation(np.random.default_rng(1), VOICES, HISS, 80, place, "talk", 30)
    assert np.abs(sound).max() <= 1
    assert fair_der(annotation(turns), diarizer.diarize(sound, sample_rate=RATE, speakers=3)) < 0.1


def test_nobody_says_more_than_was_recorded():
    voices = {name: sound[: 6 * RATE] for name, sound in VOICES.items()}
    _, turns = simulate_conversation(np.random.default_rng(0), voices, HISS, 600, "near", "lively")
    assert all(4 < seconds <= 6.01 for _, seconds in annotation(turns).chart())


@pytest.mark.parametrize("seed", range(4))
def test_an_interlude_is_heard_where_nobody_speaks(seed):
    tone = np.sqrt(2) * np.sin(2 * np.pi * 1000 * np.arange(3 * RATE) / RATE)
    voices = {name: sound / sound.std() for name, sound in VOICES.items()}
    sound, turns = simulate_conversation(
        np.random.default_rng(seed), voices, [tone], 20, "near", "lively", with_interlude=True
    )
    hertz, times, power = signal.spectrogram(sound, RATE, "hann", nperseg=800, noverlap=0)
    is_tone = power[np.abs(hertz - 1000) <= 20].sum(axis=0) > 0.8 * power.sum(axis=0)
    is_spoken = np.any([(turn.start < times) & (times < turn.end) for turn in turns], axis=0)
    assert (is_tone & ~is_spoken).sum() >= 2.5 * 20


def test_in_introductions_most_people_speak_once():
    for _, turns in introductions(np.random.default_rng(0), VOICES, HISS, 4):
        speakers = [name for name, _ in groupby(turn.speaker for turn in turns)]
        assert 2 <= len(set(speakers)) > len(speakers) / 2


def test_a_telephone_passes_nothing_high():
    hertz, power = signal.welch(telephone(np.random.default_rng(0), HISS[0]), RATE)
    assert power[hertz > 4700].max() < 1e-4 * power[(hertz > 500) & (hertz < 3000)].min()


@pytest.mark.parametrize("seed", [1, 2, 4])  # One for each codec.
def test_a_codec_keeps_the_timing(seed):
    clip = SOUND[RATE : 4 * RATE]
    coded = through_codec(np.random.default_rng(seed), clip)
    assert not np.allclose(coded, clip, atol=1e-3)
    assert abs(signal.correlate(coded, clip).argmax() - (len(clip) - 1)) <= 2


@pytest.mark.parametrize(("name", "inside"), [("b", "b"), ("my call", "my_call"), ("my call", "my call")])
def test_a_recording_takes_its_own_turns_from_a_file_of_several(tmp_path, name, inside):
    soundfile.write(recording := tmp_path / f"{name}.WAV", HISS[0], RATE)
    (tmp_path / f"{name}.RTTM").write_text(LINE.format("a", 0) + LINE.format(inside, 2))
    assert [turn.start for turn in references(tmp_path)[recording]] == [2]


@pytest.mark.parametrize(
    ("rttm", "cause"),
    [
        (None, "has no talk.rttm"),
        (LINE.format("talk", 500), "has a turn at 500 s"),
        (LINE.format("a", 0) + LINE.format("b", 0), "none is called talk"),
    ],
)
def test_conversations_without_fitting_references_are_refused(tmp_path, rttm, cause):
    soundfile.write(tmp_path / "talk.wav", HISS[0], RATE)
    if rttm:
        (tmp_path / "talk.rttm").write_text(rttm)
    done = command(
        "diarize", "train", tmp_path, tmp_path, "-o", tmp_path / "own", "--conversations", tmp_path
    )
    done.stderr = done.stderr.splitlines()[-1]
    assert_refused(done, cause)


def test_a_mistyped_folder_is_refused_before_any_is_read(tmp_path):
    done = command("diarize", "train", tmp_path, tmp_path / "typo", "-o", tmp_path / "own")
    assert_refused(done, "typo is not a folder")


def test_a_folder_for_calibration_cannot_be_fitted_to_as_well(tmp_path):
    twice = ["--conversations", tmp_path, "--calibrate-on", tmp_path / ".." / tmp_path.name]
    done = command("diarize", "train", tmp_path, tmp_path, "-o", tmp_path / "own", *twice)
    done.stderr = done.stderr.splitlines()[-1]
    assert_refused(done, "name it once")
