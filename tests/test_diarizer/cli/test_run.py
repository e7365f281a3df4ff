import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import soundfile
from support import EXAMPLE, assert_refused, command, environment, sound_of


@pytest.fixture
def folder(tmp_path):
    for name in ("a b.wav", "a b.FLAC", "day 2/会议.wav"):
        (path := tmp_path / "in" / name).parent.mkdir(exist_ok=True)
        soundfile.write(path, sound_of(EXAMPLE)[:160_000], 16_000)
    for name in ("bad.mp3", "notes.txt", "._a b.wav"):
        (tmp_path / "in" / name).write_text("not sound")
    return tmp_path / "in"


def test_one_bad_file_is_reported_and_the_rest_finish(folder):
    done = command("diarize", folder, "-o", folder.parent / "out", "--format", "srt")
    assert done.returncode == 1
    assert [line.split()[-1] for line in done.stderr.splitlines()] == ["damaged", "failed"]
    written = sorted(str(path.relative_to(folder.parent / "out")) for path in folder.parent.rglob("*.srt"))
    assert written == ["a b.FLAC.srt", "a b.wav.srt", "day 2/会议.srt"]


def test_a_result_that_cannot_be_written_does_not_stop_the_rest(folder):
    (out := folder.parent / "out").joinpath("a b.rttm").mkdir(parents=True)
    done = command("diarize", folder / "a b.wav", folder / "day 2/会议.wav", "-o", out)
    assert done.returncode == 1
    assert "cannot write the result for a b" in done.stderr
    assert done.stderr.endswith("1 of 2 recordings failed\n")
    assert (out / "会议.rttm").read_text().startswith("SPEAKER")


def test_a_closed_pipe_ends_a_batch_quietly(folder):
    words = [Path(sys.executable).with_name("diarize"), folder / "a b.wav", folder / "bad.mp3"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_several_recordings_in_one_output(folder):
    files = [folder / "a b.wav", folder / "day 2/会议.wav"]
    assert {line.split()[1] for line in command("diarize", *files).stdout.splitlines()} == {"a_b", "会议"}
    assert [each["recording"] for each in json.loads(command("diarize", *files, "-f", "json").stdout)] == [
        "a b",
        "会议",
    ]


def test_a_pipe():
    with subprocess.Popen(["cat", EXAMPLE], stdout=subprocess.PIPE) as cat:
        piped = command("diarize", "-", stdin=cat.stdout).stdout
    assert piped.replace("stdin", "conversation") == command("diarize", EXAMPLE).stdout
    assert_refused(command("diarize", "-", stdin=subprocess.DEVNULL), "standard input is empty")


def test_who_said_what():
    lines = command("diarize", EXAMPLE, "--transcript", EXAMPLE.with_suffix(".srt")).stdout.splitlines()
    assert lines[1].startswith("[0:11 - 0:23] speaker_2: The old pump")
    assert len(lines) == 14


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give a recording"),
        ([EXAMPLE, "-o", "result.docx"], "cannot tell a format"),
        ([EXAMPLE, "-o", "absent/result.csv"], "folder does not exist"),
        ([EXAMPLE, "-o", EXAMPLE, "-f", "csv"], "one of the inputs"),
        ([EXAMPLE, "other.wav", "-f", "srt"], "only one recording"),
        ([EXAMPLE, "--channel", 2], "no channel 2"),
        ([EXAMPLE, "--speakers", "two"], "--speakers"),
        (["separate", EXAMPLE, "--array", "array.json", "-o", "-"], "takes a path"),
        (["voices", "list", "--voices", "-"], '"-" for --voices'),
    ],
)
def test_bad_requests_get_one_line(arguments, cause):
    assert_refused(command("diarize", *arguments), cause)


def test_a_terminal_gets_progress_and_a_coloured_summary():
    ours, theirs = pty.openpty()
    words, shown = [Path(sys.executable).with_name("diarize"), EXAMPLE], b""
    with subprocess.Popen(
        words, stdout=theirs, stderr=theirs, env=environment(TERM="xterm-256color", NO_COLOR="")
    ):
        os.close(theirs)
        with suppress(OSError):
            while part := os.read(ours, 65_536):
                shown += part
    os.close(ours)
    assert "3 speakers, " in shown.decode()
    assert "\x1b[38;" in shown.decode()
    assert "█" in shown.decode()
    assert "SPEAKER" not in shown.decode()
