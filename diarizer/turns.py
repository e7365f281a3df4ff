"""Stretches of speech, and finding them in labelled frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmmspec.toolkit import Array


class DiarizationWarning(UserWarning):
    """There is a result, but not quite the one that was asked for."""


@dataclass(frozen=True)
class Turn:
    """One speaker's stretch of speech, in seconds from the start of the recording."""

    start: float
    end: float
    speaker: str
    # From 0 to 1. It ranks turns by how sure their speaker is, and is not calibrated.
    confidence: float = 1.0


@dataclass(frozen=True)
class Utterance:
    """Words of a transcript that one speaker said in one go."""

    start: float
    end: float
    speaker: str
    text: str


def runs(values: Array) -> Iterator[tuple[int, int, int]]:
    """The start, end and value of each stretch of equal values."""
    edges = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)] if len(values) else []
    return zip(edges[:-1], edges[1:], values[edges[:-1]].tolist(), strict=True)


def split_evenly(lengths: Sequence[int], size: int) -> Array:
    """Cut each length into equal parts of about `size`, and return the lengths of all the parts."""
    cuts = (np.linspace(0, length, max(1, round(length / size)) + 1).round() for length in lengths)
    return np.concatenate([np.diff(points) for points in cuts]).astype(np.int64)


def stretches(
    frames: Array, labels: Array, confidences: Array, frame_rate: int, pause: float
) -> Iterator[Turn]:
    breaks = np.cumsum(frames - np.concatenate([frames[:1], frames[:-1]]) - 1 >= max(1, pause * frame_rate))
    for start, end, _ in runs(breaks * (labels.max(initial=0) + 1) + labels):
        times = int(frames[start]) / frame_rate, int(frames[end - 1] + 1) / frame_rate
        yield Turn(*times, str(labels[start]), round(float(confidences[start:end].mean()), 3))


def turns_from(
    speech: Array,
    labels: Array,
    confidences: Array,
    frame_rate: int,
    pause: float,
    overlaps: Array | None = None,
) -> tuple[Turn, ...]:
    """From a flag for each frame and a label for each frame of speech. Speakers are numbered as they appear.

    A turn goes on over a pause of less than `pause` seconds. `overlaps` has a second label, or -1.
    """
    frames = np.flatnonzero(speech)
    turns = list(stretches(frames, labels, confidences, frame_rate, pause))
    if overlaps is not None:
        both = overlaps >= 0
        halves = np.full(both.sum(), 0.5)
        turns = joined(
            [*turns, *stretches(frames[both], overlaps[both], halves, frame_rate, 0)],
            max(pause, 0.5 / frame_rate),
        )
    names: dict[str, str] = {}
    return tuple(
        replace(turn, speaker=names.setdefault(turn.speaker, f"speaker_{len(names) + 1}")) for turn in turns
    )


def joined(turns: Sequence[Turn], pause: float) -> list[Turn]:
    """In order, and as one where a speaker's lie less than `pause` apart. The longer gives the confidence."""
    kept: list[Turn] = []
    latest: dict[str, int] = {}
    for turn in sorted(turns, key=lambda turn: turn.start):
        if turn.speaker in latest and turn.start - (last := kept[latest[turn.speaker]]).end < pause:
            longer = max(last, turn, key=lambda each: each.end - each.start)
            kept[latest[turn.speaker]] = replace(longer, start=last.start, end=max(last.end, turn.end))
        else:
            latest[turn.speaker] = len(kept)
            kept.append(turn)
    return kept
