"""Sharing speech and speakers out among the parties' channels, and putting their results together."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from diarizer.channels.isolation import Side
from diarizer.channels.levels import STEP_RATE
from diarizer.features import FRAME_RATE
from diarizer.features.windows import runs, split_evenly
from diarizer.result import Result, Turn
from gmmspec import Array

_FRAMES_PER_STEP = FRAME_RATE // STEP_RATE
_SAME_ENVELOPE = 0.7  # The correlation above which two channels' levels follow one sound.
# Parties take turns. Two versions of one programme have their speech at the same times.
_MOST_TOGETHER = 0.55
_LEAST_FURTHER_SPEAKER = 6  # Seconds. A channel mostly has one party, so less speech does not make a second.
# In frames.
_SHORTEST_WORD, _SLIVER = 20, 40
_SHORTEST_ONLY_ANSWER = 80  # Less may be a cough, which makes no party.
_COMPARED, _LEAST_COMPARED = 150, 80  # In less, two voices can rise and fall together by chance.


def _per_frame(steps: Array, frames: int) -> Array:
    return steps.take(np.arange(frames) // _FRAMES_PER_STEP, mode="clip")


def _stretches(flags: Array, least: int) -> Iterator[slice]:
    return (slice(start, end) for start, end, flag in runs(flags) if flag and end - start >= least)


def own_speech(
    detected: Sequence[Array], in_mix: Array, sides: Sequence[Side], is_spoken: Callable[[int, slice], bool]
) -> list[Array]:
    """Each side's speech, from what was detected in its channel and in the mix of all.

    `is_spoken` takes a second look at some frames of the side with an index.
    """
    frames = len(in_mix)
    speech = [flags & ~_per_frame(side.is_bleed, frames) for flags, side in zip(detected, sides, strict=True)]
    # With much bleed, speech can pass for it on every channel.
    unclaimed = ~np.any(speech, axis=0)
    for own, flags, side in zip(speech, detected, sides, strict=True):
        own |= flags & unclaimed & _per_frame(side.is_nearest, frames)
    # A side without any speech, such as a faulty microphone, cannot be where the others' speech comes from.
    for side in (side for flags, side in zip(detected, sides, strict=True) if not flags.any()):
        for own, flags in zip(speech, detected, strict=True):
            own |= flags & ~np.any(speech, axis=0) & _per_frame(side.is_nearest, frames)
    # A lone "yes" is not taken for speech without the question before it, which only the mix has.
    unclaimed = in_mix & ~np.any(speech, axis=0)
    for index, (own, side) in enumerate(zip(speech, sides, strict=True)):
        candidates = unclaimed & _per_frame(side.is_own, frames)
        if own.any():
            for stretch in _stretches(candidates, _SHORTEST_WORD):
                own[stretch] = True
        elif not side.is_busy:
            # The mix also takes a noise between another's sentences for speech, and that would make a party.
            for stretch in _stretches(candidates, _SHORTEST_ONLY_ANSWER):
                own[stretch] = is_spoken(index, stretch)
    return speech


def _is_one_sound(a: Side, b: Side, start: int, end: int) -> bool:
    x, y = (side.levels[start // _FRAMES_PER_STEP : end // _FRAMES_PER_STEP] for side in (a, b))
    x, y = x - x.mean(), y - y.mean()
    return bool(x @ y > _SAME_ENVELOPE * np.sqrt((x @ x) * (y @ y)))


def without_shared(speech: Sequence[Array], sides: Sequence[Side]) -> list[Array]:
    """Speech that two sides have alike, as from an announcement or the middle of a stereo image, stays with the first."""
    kept = [flags.copy() for flags in speech]
    for a, b in combinations(range(len(sides)), 2):
        for stretch in _stretches(speech[a] & speech[b], _LEAST_COMPARED):
            edges = stretch.start + np.cumsum([0, *split_evenly([stretch.stop - stretch.start], _COMPARED)])
            alike = [_is_one_sound(sides[a], sides[b], start, end) for start, end in pairwise(edges)]
            for (start, end), is_alike in zip(pairwise(edges), alike, strict=True):
                kept[b][start:end] &= not (is_alike or np.mean(alike) > 0.5)
    for own, before in zip(kept, speech, strict=True):
        # No two channels agree on where it begins and ends, which leaves slivers.
        for start, end, flag in runs(own):
            was_cut = np.count_nonzero(before[max(start - 1, 0) : end + 1]) > end - start
            if flag and was_cut and end - start < _SLIVER:
                own[start:end] = False
    return kept


def are_versions(speech: Sequence[Array]) -> bool:
    """Whether two sides speak at the same times, as a programme and its dubbing do."""
    return any(
        np.count_nonzero(a & b) > _MOST_TOGETHER * np.count_nonzero(a | b) for a, b in combinations(speech, 2)
    )


def within_known(known: Array, detected: Sequence[Array], sides: Sequence[Side]) -> list[Array]:
    """Each side's speech, if that of the whole recording is known. What no side has detected goes to the nearest."""
    unclaimed = ~np.any(detected, axis=0)
    return [
        known & (speech | (unclaimed & _per_frame(side.is_nearest, len(known))))
        for speech, side in zip(detected, sides, strict=True)
    ]


def _seconds_of_speakers(turns: Iterable[Turn]) -> list[float]:
    """The longest comes first."""
    return sorted(Result(tuple(turns), "", 0).speaking_time().values(), reverse=True)


def allotted(found: Sequence[Sequence[Turn]], fewest: int, most: float) -> dict[int, int]:
    """The sides that need another number of speakers, above all for the total to lie in this range. None loses its last."""
    seconds = list(map(_seconds_of_speakers, found))
    counts = [len(own[:1]) + sum(each >= _LEAST_FURTHER_SPEAKER for each in own[1:]) for own in seconds]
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
