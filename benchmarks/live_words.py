"""The delay of words and of speaker labels against streams, on a server that this script starts on loopback.

python benchmarks/live_words.py RECORDING... --model tiny --streams 1 2 4 8

Each stream sends one of the recordings in real time, and goes on with the next if that is too short. A server holds a
number of streams if it skips nothing and their last words come about as promptly as the others.
"""

import argparse
import asyncio

import aiohttp
import numpy as np
from live_load import MOST_SECONDS, MOST_STREAMS, ages, pcm_of, server, timed_events

from diarizer.audio import RATE

SPREAD = 3  # Streams start within so many seconds.
HEADINGS = (
    "Streams",
    "Words: median",
    "Words: 95%",
    "Skipped",
    "Final answer: latest",
    "Labels: median",
    "Labels: 95%",
    "Labels without words: median",
    "Labels without words: 95%",
)


def sounds_for(count, recordings, seconds):
    starts = np.cumsum([0, *map(len, recordings[:-1])])
    joined, places = np.concatenate(recordings), np.arange(int(seconds * RATE))
    return [joined.take(starts[index % len(starts)] + places, mode="wrap") for index in range(count)]


async def run(url, sounds):
    """The timed events of all these streams."""
    delays = np.random.default_rng(0).uniform(0, SPREAD, len(sounds))
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        streams = await asyncio.gather(
            *(timed_events(session, url, sound, delay) for sound, delay in zip(sounds, delays, strict=True))
        )
    return [timed for events in streams for timed in events]


def delays(events, kind):
    """The median and the 95th percentile."""
    return [f"{delay:.1f} s" for delay in np.percentile(ages(events, kind) or [np.nan], [50, 95])]


def skipped_share(events):
    seconds = {"words": 0, "skipped": 0}
    for _, event in events:
        if event["type"] in seconds:
            seconds[event["type"]] += event["end"] - event["start"]
    return seconds["skipped"] / (sum(seconds.values()) or 1)


def print_row(cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("recordings", nargs="+")
    parser.add_argument("--model")
    parser.add_argument("--language")
    parser.add_argument("--streams", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--seconds", type=float, default=45)
    # The server's own default is more than such short streams hold, so nothing could ever be skipped.
    parser.add_argument("--max-waiting-seconds", type=float, default=15)
    parser.add_argument("--plain-seconds", type=float, default=15, help="of each run without words")
    options = parser.parse_args()
    if max(options.streams) > MOST_STREAMS or max(options.seconds, options.plain_seconds) > MOST_SECONDS:
        parser.error(f"at most {MOST_STREAMS} streams of {MOST_SECONDS} s")
    recordings = [pcm_of(path) for path in options.recordings[: max(options.streams)]]
    flags = [
        f"--{name.replace('_', '-')}={value}"
        for name in ("model", "language", "max_waiting_seconds")
        if (value := getattr(options, name))
    ]

    with server("--transcribe", *flags) as (url, _), server() as (plain_url, _):
        print_row(HEADINGS)
        print_row(["---"] * len(HEADINGS))
        for count in options.streams:
            events = asyncio.run(run(url, sounds_for(count, recordings, options.seconds)))
            plain = asyncio.run(run(plain_url, sounds_for(count, recordings, options.plain_seconds)))
            final = max(arrival for arrival, _ in events) - options.seconds
            words = [*delays(events, "words"), f"{skipped_share(events):.0%}", f"{final:.1f} s"]
            print_row([count, *words, *delays(events, "turn"), *delays(plain, "turn")])


if __name__ == "__main__":
    main()
