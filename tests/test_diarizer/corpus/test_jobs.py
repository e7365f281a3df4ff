from pathlib import Path

import pytest

from diarizer import Diarization, Turn
from diarizer.corpus.jobs import STANDARD_STREAM, find_jobs
from diarizer.output.formats import render


def names(*inputs):
    return [job.name for job in find_jobs(inputs)]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("agent/x.wav caller/x.wav", "agent/x caller/x"),
        ("/calls/agent/x.wav /calls/caller/x.wav /calls/y.wav", "agent/x caller/x y"),
        ("../agent/x.wav ../../caller/x.wav", "agent/x caller/x"),
        ("mon/agent/x.wav tue/agent/x.wav mon/caller/x.wav", "mon/agent/x tue/agent/x caller/x"),
        ("x.wav x.flac", "x.wav x.flac"),
        ("a/x.wav b/X.wav", "a/x b/X"),
        ("/x.wav /a/x.wav", "x.wav a/x"),
        ("x.wav ./x.wav a/../x.wav", "x"),
        ("x.wav X.wav x-2.wav", "x X-3 x-2"),
        (f"{STANDARD_STREAM} stdin.wav", "stdin stdin.wav"),
    ],
)
def test_a_name_is_the_shortest_tail_that_tells_recordings_apart(given, expected):
    assert names(*given.split()) == expected.split()


def test_arguments_are_named_as_from_their_folder(tmp_path, monkeypatch):
    for side in ("agent", "caller"):
        (tmp_path / side).mkdir()
        (tmp_path / side / "x.wav").touch()
    monkeypatch.chdir(tmp_path / "agent")
    assert (
        names("..") == names("x.wav", "../caller/x.wav") == names(".", "../caller") == ["agent/x", "caller/x"]
    )
    assert find_jobs(["../caller/x.wav"])[0].path == Path("../caller/x.wav")


def test_names_differ_in_rttm_too():
    assert names("my x.wav", "my_x.wav", "my  x.flac") == ["my x-2", "my_x", "my  x.flac"]
    turns = (Turn(0, 1, "Ann Lee"), Turn(1, 2, "Ann_Lee"))
    text = render([Diarization(turns, name, 2) for name in ("a b", "a_b")], "rttm")
    assert [(line.split()[1], line.split()[7]) for line in text.splitlines()] == [
        (recording, speaker) for recording in ("a_b-2", "a_b") for speaker in ("Ann_Lee-2", "Ann_Lee")
    ]
