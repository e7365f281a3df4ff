"""Counting a result: who talks how much, who interrupts, and how much is silence or overlap."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from diarizer.result import Result, Turn, joined

# Seconds. The edges of turns are not known more exactly, so a smooth handover can overlap by this much.
_LEAST_INTERRUPTION = 0.2


class SpeakerStatistics(NamedTuple):
    """A row of `diarize stats`. The last three fields are the recording's. Times are in seconds."""

    recording: str
    speaker: str | None  # None in the one row of a recording without speech.
    channel: int | None
    talk_time: float
    share: float  # Of all speakers' talk time.
    turns: int
    longest_turn: float
    interruptions: int  # Those that the speaker makes.
    words: int | None  # None without a transcript.
    duration: float
    silence: float
    overlap: float


def _seconds_by_voices(turns: Sequence[Turn]) -> tuple[float, float]:
    """Those in which at least one speaks, and those in which at least two do."""
    changes = sorted([*((turn.start, 1) for turn in turns), *((turn.end, -1) for turn in turns)])
    voices, last, spoken, overlap = 0, 0.0, 0.0, 0.0
    for time, change in changes:
        spoken += (time - last) * (voices >= 1)
        overlap += (time - last) * (voices >= 2)
        voices, last = voices + change, time
    return spoken, overlap


def _interruptions(turns: Sequence[Turn]) -> Counter[str]:
    """One interrupts by starting while another has the floor, and outlasting them. An "mm-hm" does not."""
    counts, floor = Counter[str](), None
    for turn in turns:
        if floor is None or turn.end > floor.end:
            if floor is not None and floor.start < turn.start <= floor.end - _LEAST_INTERRUPTION:
                counts[turn.speaker] += 1
            floor = turn
    return counts


def statistics_of(result: Result) -> list[SpeakerStatistics]:
    turns = joined(result.turns, pause=0)  # Another tool's speaker may overlap themselves.
    lengths: dict[str | None, list[float]] = defaultdict(list)
    for turn in turns:
        lengths[turn.speaker].append(turn.end - turn.start)
    words = Counter[str | None]()
    for said in result.transcript or ():
        words[said.speaker] += len(said.spaced_words() or said.text.split())
    (spoken, overlap), interruptions = _seconds_by_voices(turns), _interruptions(turns)
    all_talk = sum(map(sum, lengths.values()))
    return [
        SpeakerStatistics(
            recording=result.name,
            speaker=speaker,
            channel=result.channel_of(speaker or ""),
            talk_time=round(float(sum(own)), 3),
            share=round(sum(own) / all_talk, 4) if all_talk else 0.0,
            turns=len(own),
            longest_turn=round(max(own, default=0.0), 3),
            interruptions=interruptions[speaker or ""],
            words=None if result.transcript is None else words[speaker],
            duration=round(result.duration, 3),
            silence=round(max(result.duration - spoken, 0.0), 3),
            overlap=round(overlap, 3),
        )
        for speaker, own in (lengths or {None: []}).items()
    ]
