"""With a transcriber that reads words off the samples, and with a real Whisper."""

import json
import pickle
import sys
from itertools import groupby

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from support import EXAMPLE, EXAMPLES, assert_refused, command, sound_of

import diarizer
from diarizer import Diarization, DiarizationWarning, Turn
from diarizer.features.windows import runs
from diarizer.transcription.transcriber import transcript_of
from diarizer.transcription.whisper import Whisper

RATE = 16_000


def by_value(sound, language):
    """Each run of one whole number, whatever its sign, is a word."""
    assert len(sound) <= 30 * RATE
    return [(first / RATE, end / RATE, str(int(value))) for first, end, value in runs(np.abs(sound)) if value]


def heard(result, sound, transcriber=by_value, language=None):
    chunks = np.array_split(sound, range(10 * RATE, len(sound), 10 * RATE))
    return transcript_of(result, chunks, transcriber, language, lambda share: None)


@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.integers(1, 45), st.sampled_from([1, 2])), min_size=1, max_size=7
    )
)
def test_every_word_is_heard_once_with_its_time_and_speaker(drawn):
    """Each second of a turn has a word of 0.6 s. The two channels overlap as they may."""
    sound, turns, expected, reached = np.zeros((350 * RATE, 2), np.float32), [], [], {1: 0, 2: 0}
    for pause, length, channel in drawn:
        start = reached[channel] + pause
        reached[channel] = start + length
        turns.append(Turn(start, start + length, f"side {channel}"))
        for second in range(start, start + length):
            expected.append((second + 0.2, second + 0.8, f"side {channel}", str(len(expected) + 1)))
            sound[second * RATE + 3200 : second * RATE + 12_800, channel - 1] = len(expected)
    sound[::2] *= -1  # What does not swing is silence.
    turns.sort(key=lambda turn: turn.start)
    result = Diarization(tuple(turns), "call", 350, channels={"side 1": 1, "side 2": 2})
    found = [(*word[:2], said.speaker, word.text) for said in heard(result, sound) for word in said.words]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize(("first", "speaker"), [("A check", "A"), ("Done.", "B")])
def test_a_word_that_is_timed_in_the_gap_between_turns_ends_an_open_sentence(first, speaker):
    result = Diarization((Turn(0, 2, "A"), Turn(10, 12, "B")), "talk", 12)
    words = [(1, 2, first), (2.5, 2.65, "book"), (2.65, 3, "What")]  # The gap is from 2.15 to 2.65 s.
    found = heard(result, np.zeros((12 * RATE, 1), np.float32), lambda sound, language: words)
    assert [said.speaker for said in found for _ in said.words] == ["A", speaker, "B"]


def test_only_speech_is_heard_and_overlap_on_one_channel_just_once():
    sound = np.arange(1, 21, dtype=np.float32).repeat(RATE)[:, None]
    result = Diarization((Turn(2.2, 5, "A"), Turn(3, 3.5, "C"), Turn(4, 6.8, "B")), "talk", 20)
    assert [(said.speaker, said.text) for said in heard(result, sound)] == [("A", "3 4 5"), ("B", "6 7")]


@pytest.mark.parametrize(
    ("words", "language", "texts"),
    [
        ([(0.1, 0.9, " at"), (0.9, 1.1, " 9"), (1.1, 1.2, " a"), (1.2, 1.7, ".m."), (1.9, 2.1, " Yes")], "en", ["at 9 a.m.", "Yes"]),
        ([(0.1, 0.5, "你"), (0.5, 1.0, "好"), (1.3, 2.2, "是")], "zh", ["你好", "是"]),
    ],
)  # fmt: skip
def test_words_that_reach_into_a_gap(words, language, texts):
    result = Diarization((Turn(0, 1.3, "A"), Turn(5, 6, "B")), "talk", 9)
    words = [(start, end + 0.3 * (text in (" Yes", "是")), text) for start, end, text in words]
    found = heard(result, np.zeros((9 * RATE, 1), np.float32), lambda *_: words, language)
    assert [said.text for said in found] == texts
    assert found[1].start >= 4.85


def test_the_language_is_recognized_once_and_progress_has_a_total():
    class Own:
        def __init__(self):
            self.asked, self.told = 0, set()

        def language_of(self, sound):
            self.asked += 1
            return "de"

        def __call__(self, sound, language):
            self.told.add(language)
            return [(0.2, 0.5, "ja")]

    calls = []
    diarizer.diarize(
        EXAMPLE, transcriber=(own := Own()), progress=lambda *args, total: calls.append((*args, total))
    )
    assert (own.asked, own.told) == (1, {"de"})
    assert [stage for stage, _ in groupby(call[0] for call in calls)][-1] == "transcribing"
    assert all(seconds <= total == pytest.approx(130, abs=1) for _, seconds, total in calls)
    assert calls[-1][1] == pytest.approx(calls[-1][2], abs=0.02)


def test_no_words_leave_the_turns_and_wrong_ones_are_named():
    with pytest.warns(DiarizationWarning, match="only the turns"):
        assert "speaker_3" in diarizer.diarize(EXAMPLE, transcriber=lambda *_: []).to_text("srt")
    with pytest.raises(ValueError, match="a start and an end"):
        diarizer.diarize(EXAMPLE, transcriber=lambda *_: ["hello"])


def test_what_cannot_work_is_said_before_any_work(tmp_path, monkeypatch):
    assert_refused(command("diarize", EXAMPLE, "--model", tmp_path), "CTranslate2's format")
    assert_refused(command("diarize", EXAMPLE, "--model", "enormous"), "none of tiny")
    assert_refused(command("diarize", EXAMPLE, "--language", "English"), "by its code")
    assert_refused(command("diarize", EXAMPLE, "--transcribe", "--transcript", EXAMPLE), "not both")
    offline = {"HF_HUB_OFFLINE": 1, "HF_HOME": tmp_path}
    assert_refused(command("diarize", EXAMPLE, "--transcribe", **offline), "cannot download the model small")
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    with pytest.raises(ValueError, match="transcribe extra"):
        diarizer.diarize(EXAMPLE, transcribe=True)


@pytest.mark.slow
def test_whisper_on_a_folder_in_two_formats(whisper_model, tmp_path):
    (folder := tmp_path / "in").mkdir()
    soundfile.write(folder / "talk.wav", sound_of(EXAMPLE)[: 34 * RATE], RATE)
    soundfile.write(folder / "hum.wav", 0.1 * np.sin(np.arange(20 * RATE) / 9), RATE)
    done = command("diarize", folder, "--model", whisper_model, "-o", tmp_path, "-f", "json", "-f", "srt")
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "hum.json").read_text())["transcript"] == []
    result = Diarization.load(tmp_path / "talk.json")
    speakers = {word.text.strip(".,").lower(): word.speaker for word in result.by_word().transcript}
    assert [speakers[word] for word in ("morning", "sunday", "electricity")] == result.speakers
    assert "speaker_1: Good morning" in (tmp_path / "talk.srt").read_text()


@pytest.mark.slow
def test_whisper_on_real_calls(whisper_model, shared, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES.parent / "benchmarks")
    from word_errors import Counts, counts, reference_of, tokens

    pipeline = pickle.loads(
        pickle.dumps(diarizer.Pipeline(diarizer.Settings(model=whisper_model, language="en-US")))
    )
    found = []
    for path in sorted((shared / "data" / "calls").glob("*.flac"))[:4]:
        said = [(each.text, each.speaker) for each in pipeline.run(path).transcript]
        found.append(counts(reference_of(path.with_suffix(".stm")), tokens(said)))
    total = Counts(*np.sum(found, axis=0))
    assert total.errors < 0.15 * total.words
    assert total.with_right_speaker >= 0.95 * total.paired


def test_whisper_takes_the_shortest_sound_and_names_an_unknown_language(whisper_model):
    assert Whisper(whisper_model)(np.zeros(100, np.float32), "en") == []
    with pytest.raises(ValueError, match="does not know the language xx"):
        Whisper(whisper_model, "xx")
