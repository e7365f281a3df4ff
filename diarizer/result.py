"""Who spoke when, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, overload


class DiarizationWarning(UserWarning):
    """There is a result, but not quite the one that was asked for."""


@dataclass(frozen=True)
class Turn:
    """One speaker's stretch of speech, in seconds from the start of the recording."""

    start: float
    end: float
    speaker: str
    # From 0 to 1. By default it estimates the share of the turn that has the right speaker.
    confidence: float = 1.0


@dataclass(frozen=True)
class Utterance:
    """Words of a transcript that one speaker said in one go."""

    start: float
    end: float
    speaker: str
    text: str


@dataclass(frozen=True)
class Result(Sequence[Turn]):
    """The turns of one recording, in order. `diarizer.Diarization` adds the ways to write them out."""

    turns: tuple[Turn, ...]
    name: str
    duration: float
    transcript: tuple[Utterance, ...] | None = None
    # The arguments of `read_audio` that give the sound again, for a report.
    sound: tuple[Any, ...] | None = field(default=None, repr=False, compare=False)

    @overload
    def __getitem__(self, index: int) -> Turn: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Turn]: ...
    def __getitem__(self, index: int | slice) -> Turn | Sequence[Turn]:
        return self.turns[index]

    def __len__(self) -> int:
        return len(self.turns)

    @property
    def speakers(self) -> list[str]:
        """In the order in which they first speak."""
        return list(self.speaking_time())

    def speaking_time(self) -> dict[str, float]:
        """Seconds for each speaker."""
        seconds: dict[str, float] = {}
        for turn in self.turns:
            seconds[turn.speaker] = round(seconds.get(turn.speaker, 0) + turn.end - turn.start, 3)
        return seconds

    def rename(self, names: Mapping[str, str]) -> Self:
        """A copy with other names for some speakers. Giving two the same name joins them."""
        renamed = [replace(turn, speaker=names.get(turn.speaker, turn.speaker)) for turn in self.turns]
        turns = tuple(joined(renamed, pause=0))  # Nobody overlaps with themselves.
        said = self.transcript and tuple(
            replace(u, speaker=names.get(u.speaker, u.speaker)) for u in self.transcript
        )
        return replace(self, turns=turns, transcript=said)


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
