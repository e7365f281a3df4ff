"""Giving each word or cue of a transcript a speaker."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby

from diarizer.result import Turn, Utterance, Word, utterance_of
from diarizer.transcripts.lines import LabelledLine, Line


def _timed(lines: list[Line]) -> Iterator[list[Word]]:
    """A piece without times is put right after the one before it, or at the start of its line right before the next."""
    last = 0.0
    for line in lines:
        known = (time for piece in line for time in piece[:2] if time is not None)
        last, spans = next(known, last), []
        for start, end, text in line:
            start = start if start is not None else last if end is None else end
            spans.append(Word(start, last := max(start, end or start), text))
        yield spans


def _speaker(
    start: float,
    end: float,
    turns: Sequence[Turn],
    starts: list[float],
    reached: list[float],
    label: str | None,
) -> str:
    """Whoever speaks most between two times, or else is nearest. `reached` is the latest end up to each turn.

    Where several speak, the transcript's own `label` decides, if it names one of them.
    """
    ended = bisect_left(reached, start)
    first = bisect_left(reached, reached[ended - 1]) if ended else 0
    nearby = turns[first : bisect_right(starts, end) + 1]
    shares: dict[str, float] = defaultdict(float)
    for turn in nearby:
        shares[turn.speaker] += max(0, min(end, turn.end) - max(start, turn.start))
    if label is not None and shares.get(label, 0) > max(shares.values(), default=0) / 2:
        return label
    if any(shares.values()):
        return max(shares, key=shares.__getitem__)
    return (
        min(nearby, key=lambda turn: max(turn.start - end, start - turn.end)).speaker if nearby else "unknown"
    )


def attribute(lines: list[Line], turns: Sequence[Turn]) -> tuple[Utterance, ...]:
    """Split the lines where the speaker changes."""
    starts, reached = [turn.start for turn in turns], list(accumulate((turn.end for turn in turns), max))
    utterances = []
    # A piece that is alone in its line is a whole cue, unless the transcript shows elsewhere that it times words.
    times_words = any(len(line) > 1 for line in lines)
    for line, spans in zip(lines, _timed(lines), strict=True):
        label = line.label if isinstance(line, LabelledLine) else None
        found = [_speaker(start, end, turns, starts, reached, label) for start, end, _ in spans]
        # A word without times goes with its neighbour, not with whatever turn its borrowed time touches.
        timed = [piece.start is not None or piece.end is not None for piece in line]
        current = found[timed.index(True)] if any(timed) else found[0]
        speakers = [
            current := speaker if has_time else current
            for speaker, has_time in zip(found, timed, strict=True)
        ]
        for speaker, group in groupby(zip(speakers, spans, strict=True), key=lambda pair: pair[0]):
            pieces = [span for _, span in group]
            if (said := utterance_of(pieces, speaker)).text:
                is_cue = len(line) == 1 and (" " in said.text or not times_words)
                utterances.append(replace(said, words=()) if is_cue else said)
    return tuple(utterances)
