"""Telling seconds from milliseconds in files that do not say which they count, by how long a word would last."""

from itertools import pairwise
from statistics import median

from diarizer.transcripts.lines import Piece

# A word lasts about 0.3 s, or 300 ms. But a segment of one word may fill a whole window of 30 s.
_MOST_SECONDS_IN_A_WORD = 10
_FEWEST_MILLISECONDS_IN_A_WORD = 60
_FEWEST_MILLISECONDS_IN_FEW_SEGMENTS = 200  # For each word. A segment that says "Music" can last minutes.
_MOST_MILLISECONDS_IN_A_WORD = 100_000
_ENOUGH_PIECES = 5  # For their median to be trusted.
_LETTERS_IN_A_WORD = 6  # To count the words of languages without spaces.


def _word_lengths(pieces: list[Piece]) -> list[float]:
    """The mean length of a word in each piece. One without an end lasts until the next."""
    lengths = []
    for piece, following in pairwise([*pieces, Piece(None, None, "")]):
        end = following.start if piece.end is None else piece.end
        words = max(len(piece.text.split()), len(piece.text.strip()) // _LETTERS_IN_A_WORD)
        if words and piece.start is not None and end is not None and end > piece.start:
            lengths.append((end - piece.start) / words)
    return lengths


def units_per_second(pieces: list[Piece], are_words: bool = False) -> int | None:
    """1 or 1000, or None if no piece has a length."""
    if not (lengths := _word_lengths(pieces)):
        return None
    usual, are_enough = median(lengths), len(lengths) >= _ENOUGH_PIECES
    is_between = _MOST_SECONDS_IN_A_WORD < usual < _FEWEST_MILLISECONDS_IN_A_WORD
    if usual > _MOST_MILLISECONDS_IN_A_WORD or (is_between and are_words and are_enough):
        raise ValueError(f"its words last about {usual:g}, which fits neither seconds nor milliseconds")
    are_whole = all(time % 1 == 0 for piece in pieces for time in (piece.start, piece.end) if time)
    fewest = (
        _FEWEST_MILLISECONDS_IN_A_WORD if are_words or are_enough else _FEWEST_MILLISECONDS_IN_FEW_SEGMENTS
    )
    return 1000 if usual >= fewest and (are_whole or are_enough) else 1


def in_seconds(piece: Piece, per_second: int | None) -> Piece:
    start, end = (None if time is None else time / (per_second or 1) for time in (piece.start, piece.end))
    return Piece(start, end, piece.text)
