"""A transcript as it is read, before it has speakers."""

from typing import NamedTuple


class Piece(NamedTuple):
    """A word, with any space before it, or a whole cue."""

    start: float | None
    end: float | None
    text: str


Line = list[Piece]  # A segment or cue. No utterance spans two.
