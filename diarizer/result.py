"""Who spoke when, and who said what, as plain data."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, overload


class DiarizationWarning(UserWarning):
    """There is a result, but not quite the one that was asked for."""


def warn(note: str) -> None:
    """The warning points at the line outside this package that led to it, however deep it arises."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("diarizer."):
        frame, level = frame.f_back, level + 1
    warnings.warn(note, DiarizationWarning, stacklevel=level)


@dataclass(frozen=True)
class Turn:
    """One speaker's stretch of speech, in seconds from the start of the recording."""

    start: float
    end: float
    speaker: str
    # From 0 to 1. By default it estimates the share of the turn that has the right speaker.
    confidence: float = 1.0


class Word(NamedTuple):
    """A word with its times. Its speaker is that of its utterance."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Utterance:
    """Words of a transcript that one speaker said in one go."""

    start: float
    end: float
    speaker: str
    text: str
    # Empty if the transcript has times only for whole cues. Utterances are equal with or without them.
    words: tuple[Word, ...] = field(default=(), repr=False, compare=False)

    def spaced_words(self) -> list[Word]:
        """Each with any space that the text has before it. There are none if somebody has rewritten the one and not the other."""
        text, spaced, place = " ".join(self.text.split()), [], 0
        for word in self.words:
            written = " " * text.startswith(" ", place) + " ".join(word.text.split())
            if not text.startswith(written, place):
                return []
            spaced.append(word._replace(text=written))
            place += len(written)
        return spaced if place == len(text) else []


def utterance_of(pieces: Sequence[Word], speaker: str) -> Utterance:
    """From words whose texts include any space before them."""
    words = (piece._replace(text=" ".join(piece.text.split())) for piece in pieces)
    return Utterance(
        min(piece.start for piece in pieces),
        max(piece.end for piece in pieces),
        speaker,
        " ".join("".join(piece.text for piece in pieces).split()),
        tuple(word for word in words if word.text),
    )


@dataclass(frozen=True)
class Result(Sequence[Turn]):
    """The turns of one recording, in order. `diarizer.Diarization` adds the ways to change them and write them out."""

    turns: tuple[Turn, ...]
    name: str
    duration: float
    transcript: tuple[Utterance, ...] | None = None
    # The arguments of `read_audio` that give the sound again, for a report.
    sound: tuple[Any, ...] | None = field(default=None, repr=False, compare=False)
    # If the channels were treated apart: that of each speaker who is on just one, counted from 1.
    channels: Mapping[str, int] | None = field(default=None, hash=False)
    # If enrolled voices were given: the score of each name that a speaker got.
    scores: Mapping[str, float] | None = field(default=None, hash=False)
    # For going back to the recording: the number of the one channel that was diarized, or how many of a file's
    # sound tracks were mixed, if several were.
    only_channel: int | None = field(default=None, repr=False, compare=False)
    mixed_tracks: int | None = field(default=None, repr=False, compare=False)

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

    def channel_of(self, speaker: str) -> int | None:
        """Counted from 1, if the speaker is known to be on just one."""
        return self.channels.get(speaker) if self.channels else None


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
