"""Starting `diarize serve` on loopback, and talking to it."""

import json
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path

import pytest
import soundfile
from support import EXAMPLE, environment, sound_of
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

RATE = 16_000
END = '{"type": "end"}'
DIARIZE = Path(sys.executable).with_name("diarize")
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@cache
def pcm(start=0, end=14):
    return (sound_of(EXAMPLE)[start * RATE : end * RATE] * 32767).astype("<i2")


def wav(*span):
    soundfile.write(file := BytesIO(), pcm(*span), RATE, format="WAV")
    return file.getvalue()


@contextmanager
def running(*options, port=0, exit_code=0):
    words = [DIARIZE, "serve", "--port", str(port), *map(str, options)]
    with subprocess.Popen(
        words, stderr=subprocess.PIPE, text=True, env=environment(), process_group=0
    ) as process:
        try:
            process.address = re.search(r"http://(\S+)", process.stderr.readline())[1]
            yield process
        finally:
            process.terminate()
        assert not re.search("Traceback|Warning", notes := process.stderr.read()), notes
    assert process.returncode == exit_code


def open_stream(server, query="", **options):
    return connect(f"ws://{server.address}/stream{query}", proxy=None, max_queue=None, **options)


def events(connection):
    found = []
    with pytest.raises(ConnectionClosed):
        while True:
            found.append(json.loads(connection.recv(60)))
    return found


def converse(server, *messages, query=""):
    with open_stream(server, query) as connection:
        for message in messages:
            connection.send(message)
        return events(connection), connection.close_code


def fetch(server, path, body=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    try:
        with DIRECT.open(
            urllib.request.Request(f"http://{server.address}{path}", body, headers), timeout=60
        ) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)["error"]


def wait_for_metric(server, line, query=""):
    deadline = time.monotonic() + 20
    while f"\ndiarize_{line}\n" not in (text := fetch(server, f"/metrics{query}")[1]):
        assert time.monotonic() < deadline, text
        time.sleep(0.05)
