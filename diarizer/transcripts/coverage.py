"""How much time groups of a transcript's lines share with each speaker."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from diarizer.result import Turn, joined
from diarizer.transcripts.lines import ChannelLine, Line
from gmmspec import Array

_CLEAR_LEAD = 2  # A speaker belongs to a channel that fits them so many times better than another.


class Coverage(NamedTuple):
    speakers: list[str]
    shared: Array  # (speakers, groups), in seconds.
    totals: Array  # (groups,): the seconds of each group's pieces.


def _seconds_within(spans: Array, turns: list[Turn]) -> Array:
    """How long one speaker talks within each span. The turns are in order and do not overlap."""
    edges = np.ravel([(turn.start, turn.end) for turn in turns])
    steps = np.ravel([(0, turn.end - turn.start) for turn in turns])
    talked_until = np.interp(spans, edges, np.cumsum(steps))
    return np.asarray(talked_until[:, 1] - talked_until[:, 0])


def coverage_of(groups: Collection[Sequence[Line]], turns: Sequence[Turn]) -> Coverage:
    timed = [
        (group, start, end)
        for group, lines in enumerate(groups)
        for line in lines
        for start, end, _ in line
        if start is not None and end is not None and end > start
    ]
    table = np.array(timed, float).reshape(-1, 3)
    owners, spans = table[:, 0].astype(int), table[:, 1:]
    by_speaker = defaultdict(list)
    for turn in joined(turns, pause=0):
        by_speaker[turn.speaker].append(turn)
    shared = [np.bincount(owners, _seconds_within(spans, own), len(groups)) for own in by_speaker.values()]
    totals = np.bincount(owners, spans[:, 1] - spans[:, 0], len(groups))
    return Coverage(list(by_speaker), np.array(shared), totals)


def turns_of_channels(lines: list[Line], turns: Sequence[Turn]) -> dict[int, list[Turn]]:
    """For each channel of a transcript, the turns without those of speakers who clearly are on another.

    A channel that would be left with nobody is not listed.
    """
    by_channel = defaultdict(list)
    for line in lines:
        if isinstance(line, ChannelLine):
            by_channel[line.channel].append(line)
    if len(by_channel) < 2 or not turns:
        return {}
    speakers, shared, totals = coverage_of(by_channel.values(), turns)
    # Somebody who only interjects shares all their time with both channels, but is most of only one.
    fits = shared * shared / np.maximum(totals, 1e-9)
    may_be_there = _CLEAR_LEAD * fits >= fits.max(axis=1, keepdims=True)
    found = {}
    for channel, flags in zip(by_channel, may_be_there.T, strict=True):
        if own := {speaker for speaker, flag in zip(speakers, flags, strict=True) if flag}:
            found[channel] = [turn for turn in turns if turn.speaker in own]
    return found
