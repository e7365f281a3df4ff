"""The server on a busy machine, with slow clients, and with a full disk."""

import resource
import select
import socket
from contextlib import ExitStack

import pytest
from test_diarizer.server.loopback import END, converse, fetch, pcm, running, wait_for_metric, wav

pytestmark = pytest.mark.slow


def begin_upload(server, stack):
    upload = stack.enter_context(socket.create_connection(tuple(server.address.split(":"))))
    upload.sendall(b"POST /diarize HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999\r\n\r\n")
    return upload


def drip(upload, size, seconds):
    """Send so many bytes ten times a second, until the time is up or there is a reply."""
    for _ in range(int(10 * seconds)):
        if select.select([upload], [], [], 0.1)[0]:
            return upload.recv(1000).decode()
        upload.sendall(bytes(size))


def test_it_listens_while_its_reviewers_get_no_time(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys, time\n"
        f"while '--multiprocessing-fork' in sys.argv and not os.path.exists({str(tmp_path / 'go')!r}): time.sleep(0.05)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with running() as server:
        assert fetch(server, "/health")[0] == 200
        assert "SPEAKER" in fetch(server, "/diarize?format=rttm", wav())[1]
        (tmp_path / "go").touch()
        assert converse(server, pcm().tobytes(), END)[0][-1]["type"] == "final"


def test_slow_uploads_and_a_full_disk():
    with running("--max-uploads", 1, "--idle-seconds", 1) as server, ExitStack() as stack:
        assert "less than 1000 bytes a second" in drip(begin_upload(server, stack), 1, seconds=20)
        wait_for_metric(server, "open_uploads 0")

        # A slow line is put up with until somebody else needs the place.
        assert drip(slow := begin_upload(server, stack), 1000, seconds=2.5) is None
        with ExitStack() as other:
            begin_upload(server, other)
            assert "another needed its place" in drip(slow, 0, seconds=20)
        wait_for_metric(server, "open_uploads 0")

        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
        assert fetch(server, "/diarize", bytes(2000)) == (
            507,
            "the server has no room on its disk for this upload",
        )
        assert fetch(server, "/health")[0] == 200
