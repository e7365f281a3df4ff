"""`diarize serve --transcribe` on loopback, with a real model."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest
from support import assert_refused, command
from test_diarizer.server.loopback import (
    DIARIZE,
    END,
    RATE,
    converse,
    fetch,
    open_stream,
    pcm,
    running,
    wait_for_metric,
    wav,
)

import diarizer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(whisper_model):
    with running("--model", whisper_model, "--max-waiting-seconds", 5) as process:
        yield process


def processes_with_the_model(server):
    tasks = Path(f"/proc/{server.pid}/task")
    children = " ".join(path.read_text() for path in tasks.glob("*/children")).split()
    return [
        int(pid) for pid in (server.pid, *children) if "ctranslate2" in Path(f"/proc/{pid}/maps").read_text()
    ]


def of_type(found, kind):
    return [event for event in found if event["type"] == kind]


def test_a_fast_stream_gets_all_its_words_from_a_model_that_was_killed(server):
    (model,) = processes_with_the_model(server)
    assert model != server.pid and os.getpriority(os.PRIO_PROCESS, model) == 19
    os.kill(model, signal.SIGKILL)
    found, code = converse(server, pcm(0, 22).tobytes(), pcm(22, 44).tobytes(), END)
    ready, *_, final = found
    assert (ready["transcribe"], code, of_type(found, "skipped")) == (True, 1000, [])

    def seconds(kind):
        return sum(event["end"] - event["start"] for event in of_type(found, kind))

    assert seconds("words") == pytest.approx(seconds("turn"))
    live = [word for event in of_type(found, "words") for word in event["words"]]
    assert sorted(live, key=json.dumps) == sorted(
        (word for said in final["transcript"] for word in said["words"]), key=json.dumps
    )
    for text, time in [("three things", 5), ("last month", 15), ("last week", 30)]:
        (speaker,) = (turn["speaker"] for turn in final["turns"] if turn["start"] < time < turn["end"])
        assert [said["speaker"] for said in final["transcript"] if text in said["text"]] == [speaker]
    assert len(processes_with_the_model(server)) == 1


def test_clients_that_want_no_words_or_a_wrong_language_or_leave(server):
    found, _ = converse(server, pcm(0, 5).tobytes(), END, query="?transcribe=false")
    assert re.fullmatch("ready (turn )+end final", " ".join(event["type"] for event in found))
    assert (found[0]["transcribe"], "transcript" in found[-1]) == (False, False)
    (refusal,), code = converse(server, query="?language=xx")
    assert ("does not know the language xx" in refusal["message"], code) == (True, 1008)
    assert fetch(server, "/diarize?language=xx", b"")[0] == 400

    with open_stream(server) as leaving:
        leaving.send(pcm(0, 30).tobytes())
        leaving.send(END)
        while json.loads(leaving.recv(60))["type"] != "end":
            pass
    wait_for_metric(server, "open_streams 0")
    wait_for_metric(server, "waiting_turns 0")


def write_tracks(path, *sounds):
    with av.open(path, "w") as file:
        streams = [file.add_stream("pcm_s16le", RATE, layout="mono") for _ in sounds]
        for stream, sound in zip(streams, sounds, strict=True):
            frame = av.AudioFrame.from_ndarray(sound[None], "s16", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            file.mux([*stream.encode(frame), *stream.encode(None)])


@pytest.mark.parametrize("first_is_silent", [True, False])
def test_an_upload_is_heard_as_offline(server, whisper_model, tmp_path, first_is_silent):
    silence = np.zeros(6 * RATE, "<i2")
    first, second = np.concatenate([silence, pcm(11, 17)]), np.concatenate([pcm(0, 6), silence])
    write_tracks(path := tmp_path / "call.mkv", first * (not first_is_silent), second)
    status, text = fetch(server, "/diarize?language=en-GB&format=text", path.read_bytes())
    assert (status, "three things" in text, "last month" in text) == (200, True, not first_is_silent)
    assert text == diarizer.diarize(path, model=whisper_model, language="en").to_text("text")
    mixed = json.loads(fetch(server, "/diarize?channels=mixed&transcribe=false", path.read_bytes())[1])
    assert mixed["turns"] and not {"channels", "transcript"} & mixed.keys()


def test_the_client_shows_the_words_and_keeps_them(server, tmp_path):
    (tmp_path / "talk.wav").write_bytes(wav(0, 6))
    screen, terminal = pty.openpty()
    words = [
        DIARIZE,
        "stream",
        "talk.wav",
        "--url",
        server.address,
        "--transcribe",
        "--language=en",
        "-o",
        "talk.srt",
    ]
    subprocess.run(words, stdout=terminal, cwd=tmp_path, check=True, timeout=120)
    os.close(terminal)
    with os.fdopen(screen, "rb") as shown:
        assert re.search(rb"0:0\d  speaker_1: Good morning", shown.read1())
    assert "speaker_1: Good morning" in (tmp_path / "talk.srt").read_text()


def test_a_bad_model_or_language_is_refused_before_listening(whisper_model, tmp_path):
    serve = ("diarize", "serve", "--port", 0, "--model")
    assert_refused(command(*serve, tmp_path), "has no model.bin")
    assert_refused(command(*serve, whisper_model, "--language", "xx"), "does not know the language xx")
