"""`diarize serve` on loopback, with the websockets library and urllib as its clients."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import EXAMPLE, assert_refused, command
from test_diarizer.server.loopback import (
    DIARIZE,
    END,
    RATE,
    converse,
    events,
    fetch,
    open_stream,
    pcm,
    running,
    wait_for_metric,
    wav,
)
from websockets.exceptions import InvalidStatus

import diarizer


@pytest.fixture(scope="module")
def server():
    with running() as process:
        yield process


def offline(*span):
    return [(turn.start, turn.end) for turn in diarizer.diarize(pcm(*span), sample_rate=RATE)]


def spans(document):
    return [(turn["start"], turn["end"]) for turn in document["turns"]]


@pytest.mark.slow
def test_streams_get_their_own_answers_while_others_misbehave(server):
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        silent, vanishing = (stack.enter_context(open_stream(server)) for _ in range(2))
        vanishing.send(pcm(0, 30).tobytes())
        vanishing.socket.shutdown(socket.SHUT_RDWR)
        host, port = server.address.split(":")
        for start in (
            b"\x16\x03 no HTTP\r\n\r\n",
            b"POST /diarize HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n",
        ):
            stack.enter_context(socket.create_connection((host, port))).sendall(start)
        parts = [(0, 14), (20, 31), (40, 47)]
        talks = [
            pool.submit(converse, server, (b := pcm(*span).tobytes())[:1001], b"", b[1001:], END)
            for span in parts
        ]
        for talk, span in zip(talks, parts, strict=True):
            found, code = talk.result()
            assert re.fullmatch("ready (turn )+end final", " ".join(event["type"] for event in found))
            assert (spans(found[-1]), found[-1]["duration"], code) == (
                offline(*span),
                span[1] - span[0],
                1000,
            )
        assert json.loads(silent.recv()) == {"type": "ready", "version": 1, "transcribe": False}
    wait_for_metric(server, "open_streams 0")
    wait_for_metric(server, "open_uploads 0")
    assert fetch(server, "/health") == (200, '{"status": "ok"}')


@pytest.mark.parametrize(
    ("query", "message", "cause", "code"),
    [
        ("?rate=44.1", None, "whole number of hertz", 1008),
        ("?channels=0", None, "channels must be", 1008),
        ("?encoding=mp3", None, "s16le or f32le", 1008),
        ("?sample_rate=8000", None, "unknown parameter 'sample_rate'", 1008),
        ("?transcribe=true", None, "started without --transcribe", 1008),
        ("?language=de", None, "started without --transcribe", 1008),
        ("?transcribe=perhaps", None, "true or false", 1008),
        ("", "[" * 100_000, "binary messages", 1003),
        ("", bytes(2**20 + 2), "at most 1048576 bytes", 1009),
    ],
    ids=range(9),
)
def test_a_bad_stream_is_told_why(server, query, message, cause, code):
    found, closed_with = converse(server, *[message] * bool(message), query=query)
    assert [cause in event["message"] for event in found if event["type"] == "error"] == [True]
    assert closed_with == code


def test_a_flood_of_pongs_is_cut_off(server):
    with open_stream(server) as connection:
        connection.socket.sendall(b"\x8a\x80mask" * 5000)
        assert events(connection)[-1]["message"] == "too many pings or empty messages"


def test_other_origins_and_names_are_refused(server):
    for origin in ("http://example.test", "null", "http://127.0.0.1:1"):
        with pytest.raises(InvalidStatus, match="403"):
            open_stream(server, origin=origin)
        assert fetch(server, "/diarize", b"x", Origin=origin)[0] == 403
    assert fetch(server, "/metrics", Host="example.test", Origin="http://example.test")[0] == 403
    assert_refused(command("diarize", "serve", "--host", "0.0.0.0"), "needs a token")


def test_uploads(server):
    form = (
        b'--b\r\nContent-Disposition: form-data; name="f"; filename="a.wav"\r\n\r\n'
        + wav()
        + b"\r\n--b--\r\n"
    )
    status, text = fetch(server, "/diarize", form, Content_Type="multipart/form-data; boundary=b")
    assert (status, spans(json.loads(text))) == (200, offline())
    assert fetch(server, "/diarize?format=rttm&speakers=2", wav())[1].count("SPEAKER upload") == 2
    assert fetch(server, "/diarize", b"words") == (
        400,
        "upload is not a sound file that can be read, or is damaged",
    )
    assert fetch(server, "/diarize?output=x", b"")[0] == fetch(server, "/diarize?speakers=-o", b"")[0] == 400
    assert fetch(server, "/diarize?channels=both", b"") == (
        400,
        "channels must be separate or mixed, got 'both'",
    )
    assert "without --transcribe" in fetch(server, "/diarize?transcribe=true", b"")[1]
    assert fetch(server, "/diarize", b"--", Content_Type="multipart/form-data")[0] == 400


def test_the_client_passes_on_a_pipe_as_it_comes_and_ends_on_ctrl_c(server, tmp_path):
    words = [DIARIZE, "stream", "-", "--url", f"http://{server.address}", "-o", tmp_path / "final.json"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        client.stdin.write(wav()[: 8 * RATE])  # Four seconds, and the pipe stays open.
        client.stdin.flush()
        assert [json.loads(client.stdout.readline())["type"] for _ in range(2)] == ["ready", "turn"]
        client.send_signal(signal.SIGINT)
        assert json.loads(client.stdout.readlines()[-1])["type"] == "final"
        assert client.wait(10) == 0
    assert json.loads((tmp_path / "final.json").read_text())["speakers"].keys() == {"speaker_1"}


def test_the_client_with_bare_samples_and_with_mistakes(server, tmp_path):
    (tmp_path / "call.raw").write_bytes(pcm().tobytes())
    done = command(
        "diarize", "stream", tmp_path / "call.raw", "--rate", RATE, "--url", server.address, "-f", "json"
    )
    assert spans(json.loads(done.stdout)) == offline()
    assert_refused(command("diarize", "stream", __file__, "--url", server.address), "not a sound file")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{unused.getsockname()[1]}"
        assert_refused(command("diarize", "stream", EXAMPLE, "--url", url), "cannot reach")


@pytest.mark.slow
def test_an_upload_has_a_name_and_tells_its_progress(server):
    status, text = fetch(server, "/diarize?progress=true&format=rttm&name=Zo%C3%AB%0Atalks", wav())
    *progress, last = map(json.loads, text.splitlines())
    assert (status, last["type"], last["text"].split()[1]) == (200, "result", "Zoë_talks")
    assert {"reading", "telling speakers apart"} <= {event["stage"] for event in progress}
    assert json.loads(fetch(server, "/diarize?progress=true", b"no sound")[1])["type"] == "error"
    assert fetch(server, "/diarize?progress=yes", wav())[0] == 400

    form = (
        b'--b\r\nContent-Disposition: form-data; name="f"; filename="<call>.wav"\r\n\r\n'
        + wav()
        + b"\r\n--b--\r\n"
    )
    report, result = (
        fetch(server, f"/diarize?format={format}", form, Content_Type="multipart/form-data; boundary=b")[1]
        for format in ("html", "json")
    )
    assert ("<title>&lt;call&gt;: who" in report, json.loads(result)["recording"]) == (True, "upload")


@pytest.mark.slow
def test_a_voice_that_is_enrolled_while_it_runs_is_known_to_the_next_stream(tmp_path):
    with running("--voices", tmp_path, "--threshold", 3) as server:

        def speakers():
            streamed = converse(server, pcm(11, 23).tobytes(), END)[0][-1]
            return [*streamed["speakers"], *json.loads(fetch(server, "/diarize", wav(11, 23))[1])["speakers"]]

        assert speakers() == ["speaker_1"] * 2
        diarizer.Voices(tmp_path).add("John", pcm(35, 43), RATE)
        assert speakers() == ["John"] * 2
        (tmp_path / "broken.voice").write_text("no voice")
        assert list(converse(server, pcm(11, 23).tobytes(), END)[0][-1]["speakers"]) == ["John"]
        server.terminate()
        assert "broken.voice" in server.stderr.read()


@pytest.mark.slow
def test_token_limits_and_shutdown():
    limits = ["--max-streams", 2, "--max-uploads", 1, "--max-upload-mb", 0.01, "--idle-seconds", 2]
    with running("--token", "sésame", *limits) as server:
        token = "?token=s%C3%A9same"
        assert [fetch(server, path)[0] for path in ("/", "/health", "/metrics", "/metrics?token=x")] == [
            200,
            200,
            401,
            401,
        ]
        with pytest.raises(InvalidStatus, match="401"):
            open_stream(server)
        assert fetch(server, f"/diarize{token}", bytes(20_000)) == (413, "an upload may have at most 0.01 MB")

        with ExitStack() as stack:
            idle = [stack.enter_context(open_stream(server, token)) for _ in range(2)]
            upload = stack.enter_context(socket.create_connection(tuple(server.address.split(":"))))
            upload.sendall(f"POST /diarize{token} HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n".encode())
            (refusal,), code = converse(server, query=token)
            assert ("limit of 2 streams" in refusal["message"], code) == (True, 1013)
            assert fetch(server, f"/diarize{token}", b"")[0] == 503
            assert [event.get("message", event["type"]) for event in events(idle[0])] == [
                "ready",
                "no sound for 2 s",
                "end",
                "final",
            ]
            assert b" 408 " in upload.recv(100)

        # A reviewer that the system kills is replaced.
        children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
        os.kill(
            next(int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()),
            signal.SIGKILL,
        )
        wait_for_metric(server, "open_streams 0", token)
        assert spans(converse(server, pcm(0, 5).tobytes(), END, query=token)[0][-1]) == offline(0, 5)

        address = tuple(server.address.split(":"))
        with open_stream(server, token) as connection, socket.create_connection(address) as upload:
            upload.sendall(
                f"POST /diarize{token} HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nhalf".encode()
            )
            assert connection.ping().wait(10)
            wait_for_metric(server, "open_uploads 1", token)
            connection.send(pcm().tobytes())
            connection.recv()
            os.killpg(server.pid, signal.SIGINT)  # As Ctrl-C does.
            time.sleep(0.3)
            upload.sendall(b" more")
            found = events(connection)
            assert b" 400 " in upload.recv(100)
        assert (spans(found[-1]), connection.close_code) == (offline(), 1001)
        assert server.wait(20) == 0
