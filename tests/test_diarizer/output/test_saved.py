"""Results that are saved, loaded, converted and counted."""

import io
import json
from dataclasses import replace

import pandas as pd
import pympi
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import EXAMPLE, STORED, assert_refused, command
from talk import TALK, said

from diarizer import Diarization, Turn
from diarizer.corpus.results import result_files
from diarizer.output.formats import render


def test_json_comes_back_whole(tmp_path):
    TALK.save(tmp_path / "talk.json")
    for loaded in map(Diarization.load, (tmp_path / "talk.json", STORED / "result-1-with-words.json")):
        assert loaded == TALK
        assert [each.words for each in loaded.transcript] == [each.words for each in TALK.transcript]


def test_the_releases_json_is_written_again_as_it_was():
    loaded = Diarization.load(path := STORED / "result-1.json")
    assert json.loads(loaded.to_text("json")) == json.loads(path.read_text())


def test_a_stored_result_says_which_sound_it_is_of():
    assert Diarization.load(STORED / "result-1-of-one-channel.json").only_channel == 2
    assert Diarization.load(STORED / "result-1-of-mixed-tracks.json").mixed_tracks == 3


def test_rttm_keeps_turns_confidences_and_channels(tmp_path):
    (path := tmp_path / "saved").write_text("\ufeffMy turns\r\n" + TALK.to_text().replace("\n", "\r\n\r\n"))
    assert Diarization.load(path) == replace(TALK, duration=10, transcript=None)


@pytest.mark.parametrize("format", ["json", "rttm"])
def test_one_of_several_recordings(tmp_path, format):
    (path := tmp_path / "all").write_text(render([TALK, replace(TALK, name="my call")], format))
    assert Diarization.load(path, "my call").turns == TALK.turns
    with pytest.raises(ValueError, match="holds 2 recordings"):
        Diarization.load(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "upgrade"),
        ('"turns"', '"segments"', "not a result"),
        ('"start": 8', '"start": "8"', '"start" must be a number'),
        ('"start": 8', '"start": 18', "from 18 to 10"),
        ('"start": 8', '"start": NaN', "cannot be nan"),
        ('"text": "Good"', '"word": "Good"', '"text" must be text'),
        ('"duration": 12,', '"duration": 12', "line 5"),
    ],
)
def test_a_slip_of_the_hand_is_named(tmp_path, old, new, cause):
    (path := tmp_path / "talk.json").write_text(TALK.to_text("json").replace(old, new))
    with pytest.raises(ValueError, match=cause):
        Diarization.load(path)


def test_writing_to_open_files(tmp_path):
    TALK.write_rttm(text := io.StringIO())
    TALK.save(content := io.BytesIO(), "srt")
    with (tmp_path / "talk.json").open("w") as file:
        TALK.save(file)
    assert (text.getvalue(), content.getvalue().decode()) == (TALK.to_text(), TALK.to_text("srt"))
    assert Diarization.load(tmp_path / "talk.json") == TALK


def test_elan(tmp_path):
    name = 'Ann <&"\x00\uffff'
    crowded = (*TALK.transcript, said("Bob", (4.2, "<b>&amp;")))
    replace(TALK, transcript=crowded, sound=(EXAMPLE,)).rename({"Ann": name}).save(tmp_path / "talk.eaf")
    read = pympi.Eaf(tmp_path / "talk.eaf")
    assert list(read.get_tier_names()) == ['Ann <&"', 'Ann <&" words', "Bob", "Bob words"]
    assert read.get_annotation_data_for_tier("Bob") == [(4000, 4500, "Hello."), (4500, 4700, "<b>&amp;")]
    assert read.get_annotation_data_for_tier('Ann <&" words')[1] == (1000, 1500, "morning,")
    assert read.media_descriptors[0]["MEDIA_URL"] == EXAMPLE.as_uri()


def test_convert_renames_and_writes_several_files(tmp_path):
    TALK.save(path := tmp_path / "talk.json")
    outputs = [tmp_path / "new.json", tmp_path / "new.srt"]
    done = command("diarize", "convert", path, "--rename", "Bob=Dr B=C", "-o", outputs[0], "-o", outputs[1])
    renamed = TALK.rename({"Bob": "Dr B=C"})
    assert (done.returncode, done.stderr, Diarization.load(outputs[0])) == (0, "", renamed)
    assert outputs[1].read_text() == renamed.to_text("srt")
    table = pd.read_csv(io.StringIO(command("diarize", "convert", path, "--words", "-f", "csv").stdout))
    assert table.start.tolist() == [0, 1, 2, 3, 4, 9]
    assert_refused(command("diarize", "convert", path, "--rename", "bob=B"), "there are Ann, Bob")
    assert_refused(command("diarize", "convert", path, "-o", path), "one of the inputs")


def test_converted_results_stay_in_their_folder_and_do_not_overwrite_each_other(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for file, name in {"a.json": "same", "a.rttm": "twin", "b.json": "same", "c.json": "../../out"}.items():
        replace(TALK, name=name).save(folder / file)
    (folder / "notes.json").write_text("{}")
    done = command("diarize", "convert", folder, "-o", tmp_path / "new", "-f", "srt", "-f", "text")
    assert (done.returncode, "notes.json" in done.stderr) == (1, True)
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == [
        f"{name}.{suffix}" for name in ("a", "b", "out") for suffix in ("srt", "txt")
    ]


def test_a_corrected_text_is_counted_in_place_of_its_words():
    corrected = replace(TALK.transcript[0], text="Morning.")
    assert replace(TALK, transcript=(corrected,)).statistics()[0].words == 1


def test_other_programs_json_beside_a_recording_is_no_result(tmp_path):
    for name in ("a.wav", "a.json", "b.rttm", "b.json", "c.wav", "d.json"):
        (tmp_path / name).write_text('{"agent": 7}')
    TALK.save(tmp_path / "c.json")
    assert [path.name for path in result_files(tmp_path)] == ["b.rttm", "c.json", "d.json"]
    (tmp_path / "a.json").write_text('{"version": 1, "reco')
    assert result_files(tmp_path)[0].name == "a.json"


@pytest.mark.parametrize(("suffix", "cause"), [(".opus", "is a recording"), (".srt", "holds subtitles")])
def test_what_is_given_in_place_of_a_result_is_named(suffix, cause):
    with pytest.raises(ValueError, match=cause):
        Diarization.load(EXAMPLE.with_suffix(suffix))


def test_an_empty_json_file_is_no_silent_recording(tmp_path):
    (path := tmp_path / "talk.json").touch()
    with pytest.raises(ValueError, match="is empty"):
        Diarization.load(path)


def test_stats_of_results_and_recordings(tmp_path):
    backchannel = Turn(8.5, 9, "=Cy")
    replace(TALK, turns=(*TALK.turns, backchannel)).save(tmp_path / "talk.json")
    Diarization((), "quiet", 5).save(tmp_path / "quiet.json")
    table = pd.read_csv(io.StringIO(command("diarize", "stats", tmp_path, EXAMPLE).stdout))
    table = table.astype(object).fillna("")
    assert table.recording.tolist() == ["conversation"] * 3 + ["quiet"] + ["talk"] * 3
    assert table.to_numpy().tolist()[3:] == [
        ["quiet", "", "", 0, 0, 0, 0, 0, "", 5, 5, 0],
        ["talk", "Ann", 1, 6, 0.6667, 2, 4, 0, 5, 12, 4, 1],
        ["talk", "Bob", 2, 2.5, 0.2778, 1, 2.5, 1, 1, 12, 4, 1],
        ["talk", "'=Cy", "", 0.5, 0.0556, 1, 0.5, 0, 0, 12, 4, 1],
    ]


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 9), st.sampled_from("abc")), min_size=1))
def test_stats_agree_with_pyannote(drawn):
    result = Diarization(tuple(Turn(start, start + n, who) for start, n, who in sorted(drawn)), "talk", 30)
    oracle = result.to_pyannote().support()
    for row in result.statistics():
        assert row.talk_time == oracle.label_duration(row.speaker)
        assert row.overlap == oracle.get_overlap().duration()
        assert row.silence == 30 - oracle.get_timeline().duration()
