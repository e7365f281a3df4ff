"""A transcript as it is read, before it has speakers."""

from collections.abc import Iterable
from typing import NamedTuple

from diarizer.result import warn

# In seconds past a recording's end. Whisper may stretch its last segment to the end of a window of 30 s.
_LATEST_START = 5
_LATEST_END = 30


class Piece(NamedTuple):
    """A word, with any space before it, or a whole cue."""

    start: float | None
    end: float | None
    text: str


Line = list[Piece]  # A segment or cue. No utterance spans two.


class LabelledLine(list[Piece]):
    """A line whose speaker the transcript names. The label is no part of its text.

    Where only a colon marks it, it may be something else, as in "Step 1: ". Then `as_written` still has it.
    """

    def __init__(self, pieces: Iterable[Piece], label: str, as_written: Line | None = None) -> None:
        super().__init__(pieces)
        self.label, self.as_written = label, as_written


class ChannelLine(list[Piece]):
    """A line of a transcript that keeps several channels apart. Their numbers need not be the recording's."""

    def __init__(self, pieces: Iterable[Piece], channel: int) -> None:
        super().__init__(pieces)
        self.channel = channel


def text_of(line: Line) -> str:
    return " ".join("".join(piece.text for piece in line).split())


def warn_if_past_the_end(lines: list[Line], duration: float, name: str) -> None:
    """Words after the end all go to the last speaker, which would hide a wrong file or a wrong unit of time."""
    last_start = max((piece.start or 0 for line in lines for piece in line), default=0)
    last_end = max((piece.end or 0 for line in lines for piece in line), default=0)
    if last_start > duration + _LATEST_START or last_end > duration + _LATEST_END:
        warn(
            f"the transcript runs to {max(last_start, last_end):.1f} s, but {name} ends at {duration:.1f} s; "
            "it may belong to another recording, or count time in another unit"
        )
