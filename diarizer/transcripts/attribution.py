"""Giving each word or cue of a transcript a speaker."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise
from math import inf

from diarizer.result import Turn, Utterance, Word, utterance_of
from diarizer.transcripts.coverage import turns_of_channels
from diarizer.transcripts.lines import ChannelLine, LabelledLine, Line, Piece

_CHARACTERS_PER_SECOND = 10  # Of slow speech.


def _timed(lines: list[Line]) -> Iterator[list[Word]]:
    """A piece without times is put right after the one before it, or at the start of its line right before the next.

    A cue that has only a start lasts as long as it takes to say, but not past the start of the next.
    """
    last = 0.0
    for line, following in pairwise([*lines, [Piece(inf, None, "")]]):
        if len(line) == 1 and (cue := line[0]).start is not None and cue.end is None:
            said_by = round(cue.start + len(cue.text.strip()) / _CHARACTERS_PER_SECOND, 3)
            line = [cue._replace(end=min(said_by, following[0].start or inf))]
        known = (time for piece in line for time in piece[:2] if time is not None)
        last, spans = next(known, last), []
        for start, end, text in line:
            start = start if start is not None else last if end is None else end
            spans.append(Word(start, last := max(start, end or start), text))
        yield spans


class _Speakers:
    """Those of some turns, which are in order."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns, self._starts = turns, [turn.start for turn in turns]
        self._reached = list(accumulate((turn.end for turn in turns), max))  # The latest end up to each turn.

    def between(self, start: float, end: float, label: str | None) -> str:
        """Whoever speaks most between two times, or else is nearest.

        Where several speak, the transcript's own `label` decides, if it names one of them.
        """
        ended = bisect_left(self._reached, start)
        first = bisect_left(self._reached, self._reached[ended - 1]) if ended else 0
        if not (nearby := self._turns[first : bisect_right(self._starts, end) + 1]):
            return "unknown"
        shares: dict[str, float] = defaultdict(float)
        for turn in nearby:
            shares[turn.speaker] += max(0, min(end, turn.end) - max(start, turn.start))
        if label is not None and shares.get(label, 0) > max(shares.values()) / 2:
            return label
        if any(shares.values()):
            return max(shares, key=shares.__getitem__)
        return min(nearby, key=lambda turn: max(turn.start - end, start - turn.end)).speaker


def attribute(lines: list[Line], turns: Sequence[Turn]) -> tuple[Utterance, ...]:
    """Split the lines where the speaker changes."""
    everybody, utterances = _Speakers(turns), []
    on_channel = {channel: _Speakers(own) for channel, own in turns_of_channels(lines, turns).items()}
    # A piece that is alone in its line is a whole cue, unless the transcript shows elsewhere that it times words.
    times_words = any(len(line) > 1 for line in lines)
    for line, spans in zip(lines, _timed(lines), strict=True):
        label = line.label if isinstance(line, LabelledLine) else None
        candidates = on_channel.get(line.channel, everybody) if isinstance(line, ChannelLine) else everybody
        found = [candidates.between(start, end, label) for start, end, _ in spans]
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
