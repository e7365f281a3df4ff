"""From labelled frames to turns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from diarizer.features import FRAME_RATE
from diarizer.features.windows import runs
from diarizer.prior import Prior
from diarizer.result import Result, Turn, joined, warn
from gmmspec import Array

PAUSE_WITHIN_TURN = 0.9  # In seconds, for speech that was not found by a prior's own rule.


def pause_within_turn(prior: Prior) -> float:
    """In seconds. A shorter pause does not end a speaker's turn."""
    return PAUSE_WITHIN_TURN if prior.speech_rule is None else prior.speech_rule.pause


def labelled_turns(
    frames: Array, labels: Array, confidences: Array, frame_rate: int, pause: float
) -> Iterator[Turn]:
    """From the numbers of some frames, and a label and a confidence for each. The label becomes the speaker."""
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
    turns = list(labelled_turns(frames, labels, confidences, frame_rate, pause))
    if overlaps is not None:
        both = overlaps >= 0
        halves = np.full(both.sum(), 0.5)
        turns = joined(
            [*turns, *labelled_turns(frames[both], overlaps[both], halves, frame_rate, 0)],
            max(pause, 0.5 / frame_rate),
        )
    names: dict[str, str] = {}
    return tuple(
        replace(turn, speaker=names.setdefault(turn.speaker, f"speaker_{len(names) + 1}")) for turn in turns
    )


def warn_if_too_few(result: Result, speech: Array, fewest: int) -> None:
    if 0 < len(result.speakers) < fewest:
        told_apart = f"only {len(result.speakers)} of {fewest} speakers could be told apart"
        warn(f"{result.name}: {told_apart} in {speech.sum() / FRAME_RATE:.0f} s of speech")
