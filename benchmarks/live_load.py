"""Latency against streams, and memory against connections, on a server that this script starts on loopback.

python benchmarks/live_load.py latency RECORDING --streams 1 50 100 200 --batches 32 1
python benchmarks/live_load.py memory RECORDING
"""

import argparse
import asyncio
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import numpy as np

from diarizer.audio import RATE, read_audio

MOST_STREAMS, MOST_SECONDS = 600, 600
MESSAGE = 2048  # Samples, as in Kim and Lane.


@contextmanager
def server(*options):
    command = [
        sys.executable,
        "-m",
        "diarizer",
        "serve",
        "--port=0",
        f"--max-streams={MOST_STREAMS}",
        *options,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            if not (address := re.search(r"listening on (\S+)", line := process.stderr.readline())):
                sys.exit(line)
            yield address[1], process.pid
        finally:
            process.terminate()


async def timed_events(session, url, sound, delay=0.0, paced=True, vanish=False):
    """Each event, with the seconds from the start of the sound to its arrival."""
    await asyncio.sleep(delay)
    async with session.ws_connect(f"{url}/stream", max_msg_size=0) as socket:
        began, events = time.monotonic(), []

        async def listen():
            async for message in socket:
                event = message.json()
                assert event["type"] != "error", event
                events.append((time.monotonic() - began, event))

        listening = asyncio.create_task(listen())
        for first in range(0, len(sound), MESSAGE):
            due = min(first + MESSAGE, len(sound)) / RATE
            await asyncio.sleep(paced * (began + due - time.monotonic()))
            await socket.send_bytes(sound[first : first + MESSAGE].tobytes())
        if vanish:
            listening.cancel()
        else:
            await socket.send_json({"type": "end"})
            await listening
    return events


def ages(events, kind):
    """The seconds from the end of each such event's sound to its arrival."""
    return [arrival - event["end"] for arrival, event in events if event["type"] == kind]


async def one_stream(session, url, sound, delay):
    """Seconds from the end of the sound to the last live event and to the final one, and the oldest that a turn's end was."""
    events = await timed_events(session, url, sound, delay)
    times = {event["type"]: arrival for arrival, event in events}
    due = len(sound) / RATE  # From when the sound was due to end, so that any delay in sending counts too.
    return times["end"] - due, times["final"] - due, max(ages(events, "turn"), default=0)


def pcm_of(recording):
    return (np.concatenate(list(read_audio(recording))).clip(-1, 1) * 32767).astype("<i2")


def excerpt(sound, rng, seconds):
    start = rng.integers(len(sound) - int(seconds * RATE))
    return sound[start : start + int(seconds * RATE)]


async def latencies(url, sound, count, seconds, spread):
    rng = np.random.default_rng(0)
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        jobs = (
            one_stream(session, url, excerpt(sound, rng, seconds), rng.uniform(0, spread))
            for _ in range(count)
        )
        return np.array(await asyncio.gather(*jobs))


def resident_mb(pid):
    """With the server's reviewing processes."""
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    return [
        int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{each}/status").read_text())[1]) // 1024
        for each in (pid, *children)
    ]


async def memory(url, pid, sound):
    rng = np.random.default_rng(0)
    async with aiohttp.ClientSession() as session:
        for done in range(10, 1201, 10):
            await asyncio.gather(
                *(timed_events(session, url, excerpt(sound, rng, 5), 0, False, n < 2) for n in range(10))
            )
            if done % 200 == 0:
                own, *others = resident_mb(pid)
                print(f"{done} connections: {own} MB, and {sum(others)} MB in its reviewers")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["latency", "memory"])
    parser.add_argument("recording")
    parser.add_argument("--streams", type=int, nargs="+", default=[1, 50, 100, 150, 200, 300])
    parser.add_argument("--batches", type=int, nargs="+", default=[32, 1])
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--spread", type=float, default=2, help="streams start within so many seconds")
    options = parser.parse_args()
    if max(options.streams) > MOST_STREAMS or max(options.seconds, options.spread) > MOST_SECONDS:
        parser.error(f"at most {MOST_STREAMS} streams of {MOST_SECONDS} s")
    sound = pcm_of(options.recording)
    if options.what == "memory":
        with server() as (url, pid):
            return asyncio.run(memory(url, pid, sound))
    print("batch streams  last live event: median, 95%  final: 95%  oldest turn: 95%")
    for batch in options.batches:
        with server(f"--max-batch={batch}") as (url, _):
            for count in options.streams:
                results = asyncio.run(latencies(url, sound, count, options.seconds, options.spread))
                (median, _, _), (live, final, age) = np.percentile(results, [50, 95], axis=0)
                print(f"{batch:5} {count:7} {median:24.3f} {live:6.3f} {final:11.1f} {age:17.2f}", flush=True)
                if live > 3:
                    break


if __name__ == "__main__":
    main()
