"""Sharing speech and speakers out among the parties' channels, and putting their results together."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from diarizer.channels.isolation import STEP_RATE, Side
from diarizer.features import FRAME_RATE
from diarizer.features.windows import running_mean
from diarizer.result import Result, Turn
from gmmspec import Array

_FRAMES_PER_STEP = FRAME_RATE // STEP_RATE
_LOUDNESS_STEPS = 11
_SAME_ENVELOPE = 0.8  # The correlation, within a second, above which two channels' levels follow one sound.
_MOST_SHARED = 0.04  # Of the seconds of speech. A voice in the middle of a stereo image has more.
_MOST_TOGETHER = 0.7  # Parties take turns. Two versions of one programme have their speech at the same times.


def _per_frame(steps: Array, frames: int) -> Array:
    return steps.take(np.arange(frames) // _FRAMES_PER_STEP, mode="clip")


def own_speech(detected: Sequence[Array], sides: Sequence[Side]) -> list[Array]:
    """Each side's speech, without what its channel only picks up from another."""
    return [
        flags & ~_per_frame(side.is_bleed, len(flags)) for flags, side in zip(detected, sides, strict=True)
    ]


def _seconds_of_one_sound(a: Side, b: Side, when: Array) -> int:
    """Among the seconds whose frames are mostly flagged, those in which the two levels rise and fall together."""
    seconds = min(len(when) // FRAME_RATE, len(a.levels) // STEP_RATE)
    chosen = when[: seconds * FRAME_RATE].reshape(seconds, FRAME_RATE).mean(axis=1) > 0.5
    x, y = (side.levels[: seconds * STEP_RATE].reshape(seconds, STEP_RATE)[chosen] for side in (a, b))
    x, y = x - x.mean(axis=1, keepdims=True), y - y.mean(axis=1, keepdims=True)
    return int(np.sum(np.vecdot(x, y) > _SAME_ENVELOPE * np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))))


def share_a_voice(speech: Sequence[Array], sides: Sequence[Side]) -> bool:
    """Whether two sides have the same speech, as they do from the middle of a stereo image. Music does not count."""
    for (a, of_a), (b, of_b) in combinations(zip(sides, speech, strict=True), 2):
        most = max(1, _MOST_SHARED * np.count_nonzero(of_a | of_b) / FRAME_RATE)
        if _seconds_of_one_sound(a, b, of_a & of_b) > most:
            return True
    return False


def are_versions(speech: Sequence[Array]) -> bool:
    """Whether two sides speak at the same times, as a programme and its dubbing do."""
    return any(
        np.count_nonzero(a & b) > _MOST_TOGETHER * np.count_nonzero(a | b) for a, b in combinations(speech, 2)
    )


def within_known(known: Array, detected: Sequence[Array], sides: Sequence[Side]) -> list[Array]:
    """Each side's speech, if that of the whole recording is known. What no side has detected goes to the loudest."""
    loudest = _per_frame(
        np.argmax([running_mean(side.levels, _LOUDNESS_STEPS) for side in sides], axis=0), len(known)
    )
    unclaimed = ~np.any(detected, axis=0)
    return [known & (speech | (unclaimed & (loudest == index))) for index, speech in enumerate(detected)]


def _seconds_of_speakers(turns: Iterable[Turn]) -> list[float]:
    """The longest comes first."""
    return sorted(Result(tuple(turns), "", 0).speaking_time().values(), reverse=True)


def allotted(found: Sequence[Sequence[Turn]], fewest: int, most: float) -> dict[int, int]:
    """The sides that need another number of speakers for the total to lie in this range. None loses its last."""
    seconds = list(map(_seconds_of_speakers, found))
    counts = list(map(len, seconds))
    spoken = [index for index, count in enumerate(counts) if count]
    while sum(counts) > most and (crowded := [index for index in spoken if counts[index] > 1]):
        with_least_speaker = min(crowded, key=lambda index: seconds[index][counts[index] - 1])
        counts[with_least_speaker] -= 1
    while sum(counts) < fewest and spoken:
        with_most_per_speaker = max(spoken, key=lambda index: sum(seconds[index]) / counts[index])
        counts[with_most_per_speaker] += 1
    return {index: count for index, count in enumerate(counts) if count != len(seconds[index])}


def together(
    found: Sequence[Sequence[Turn]], sides: Sequence[Side]
) -> tuple[tuple[Turn, ...], dict[str, int]]:
    """The turns of all sides, with the speakers numbered as they appear, and each speaker's channel."""
    placed = [(turn, side.channel) for own, side in zip(found, sides, strict=True) for turn in own]
    turns, names = [], dict[tuple[str, int], str]()
    for turn, channel in sorted(placed, key=lambda each: each[0].start):
        name = names.setdefault((turn.speaker, channel), f"speaker_{len(names) + 1}")
        turns.append(replace(turn, speaker=name))
    return tuple(turns), {name: channel for (_, channel), name in names.items()}
