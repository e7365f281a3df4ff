"""Putting tokens together into words, and words into lines."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

from diarizer.transcripts.lines import ChannelLine, Line, Piece

_SCRIPTS_WITHOUT_SPACES = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_SENTENCE_MARKS = (".", "?", "!", "…", "。", "\uff1f", "\uff01", "؟", "।")
_ABBREVIATION = re.compile(r"Mr\.|Mrs\.|Ms\.|Dr\.|Prof\.|St\.|([^\W\d]\.){2,}")
_LETTER = re.compile(r"\w")
_PAUSE = 0.7  # In seconds. One this long ends a line.
_MOST_WORDS = 40  # In a line.


def _needs_no_space(text: str) -> bool:
    """Whether it begins with a letter of a script that puts no spaces between words."""
    return text[:1].isalpha() and unicodedata.name(text[0], "").startswith(_SCRIPTS_WITHOUT_SPACES)


def _starts_a_word(text: str) -> bool:
    return text[0].isspace() or _needs_no_space(text)


def as_one(pieces: list[Piece]) -> Piece:
    start = next((piece.start for piece in pieces if piece.start is not None), None)
    end = next((piece.end for piece in reversed(pieces) if piece.end is not None), None)
    return Piece(start, end, "".join(piece.text for piece in pieces))


def whole_words(tokens: Iterable[Piece]) -> Line:
    """Syllables and punctuation join the token before them, so that no word is split between speakers."""
    words: list[list[Piece]] = []
    for token in tokens:
        if not token.text:
            continue
        if not words or _starts_a_word(token.text):
            words.append([])
        words[-1].append(token)
    return [as_one(word) for word in words]


def spaced(words: Line, whole_text: str = "") -> Line:
    """Whisper puts the space in the word. Others leave it out, and the whole text shows if the language has none."""
    has_spaces = len(whole_text.split()) != 1
    if has_spaces and not any(word.text.startswith(" ") for word in words):
        # Without the whole text, the script decides.
        return [
            word if not whole_text and _needs_no_space(word.text) else word._replace(text=f" {word.text}")
            for word in words
        ]
    return words


def punctuated(words: Line, whole_text: str) -> Line:
    """OpenAI's service gives bare words. If they spell the whole text, they get its marks and its spaces."""
    starts, place = [], 0
    for word in words:
        bare = word.text.strip()
        if (found := whole_text.find(bare, place)) < 0 or _LETTER.search(whole_text, place, found):
            return words
        # Marks before the last space close the word before, and those after it open this one.
        space = whole_text.rfind(" ", place, found)
        starts.append(found if space < 0 else space)
        place = found + len(bare)
    if not words or _LETTER.search(whole_text, place):
        return words
    edges = pairwise([0, *starts[1:], len(whole_text)])
    return [
        word._replace(text=whole_text[first:end]) for word, (first, end) in zip(words, edges, strict=True)
    ]


def _pause(before: Piece, after: Piece) -> float:
    return 0 if before.end is None or after.start is None else after.start - before.end


def ends_a_sentence(word: str) -> bool:
    text = word.strip().rstrip("\"')]»”\u2019」")
    return text.endswith(_SENTENCE_MARKS) and not _ABBREVIATION.fullmatch(text)


def _is_between_sentences(before: Piece, after: Piece) -> bool:
    is_decimal_point = before.text.endswith(".") and after.text[:1].isdigit()
    return ends_a_sentence(before.text) and not is_decimal_point


def cut_into_lines(words: Line) -> list[Line]:
    """At sentence ends and pauses. Where neither comes in time, at the longest pause that leaves no stump."""
    lines: list[Line] = []
    line: Line = []
    for word in words:
        if line and (_is_between_sentences(line[-1], word) or _pause(line[-1], word) >= _PAUSE):
            lines.append(line)
            line = []
        line.append(word)
        if len(line) > _MOST_WORDS:
            pauses = [_pause(before, after) for before, after in pairwise(line)]
            last = max(range(_MOST_WORDS // 4, _MOST_WORDS), key=lambda place: (pauses[place], place))
            lines.append(line[: last + 1])
            line = line[last + 1 :]
    return [*lines, line] if line else lines


def lines_of_channels(channels: Iterable[Line]) -> list[Line]:
    """Each channel is cut on its own, so that the words of people who talk at once are not shuffled together."""
    lines: list[Line] = [
        ChannelLine(line, channel) for channel, words in enumerate(channels) for line in cut_into_lines(words)
    ]
    return sorted(lines, key=lambda line: as_one(line).start or 0)
