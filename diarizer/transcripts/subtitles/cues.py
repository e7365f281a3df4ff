"""The cues of SRT and WebVTT files, as they stand there."""

import html
import re
from typing import NamedTuple

from diarizer.transcripts.lines import Line, Piece
from diarizer.transcripts.words import whole_words

_TIME = r"(?:(\d{1,3}):)?(\d{1,3}):(\d{1,2})(?:[.,:](\d{1,6}))?"
_CUE_TIMES = re.compile(rf"{_TIME}\s*-+>\s*{_TIME}(?:\s.*)?")
_WORD_TIME = re.compile(rf"<{_TIME}>")
_MARKUP = re.compile(
    r"</?(?:[ibuvc]|font|ruby|rt|lang)(?:[\s.][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE
)
# With any marks that follow the word.
_END_OF_HIGHLIGHT = re.compile(r"</(?:u|font)>[^\w\s<&]*", re.IGNORECASE)
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>", re.IGNORECASE)

_Clock = tuple[
    str, ...
]  # Hours, minutes, seconds and what follows the point. The first and last may be empty.


class Cue(NamedTuple):
    start: float
    end: float
    rows: list[str]  # As they are shown: without markup, and none of them empty.
    pieces: Line  # Just one, unless there are word times.
    voice: str | None = None  # From a voice tag at its start.
    has_end_tag: bool = False  # For the voice. Teams writes one, and this program does not.
    highlight_end: int = 0  # In its rows, joined by spaces: where the first underlined or coloured part ends.


def is_webvtt(text: str) -> bool:
    return text.lstrip()[:6].upper() == "WEBVTT"


def _blocks(text: str) -> list[tuple[_Clock, _Clock, list[str]]]:
    """Each cue's start, end and lines. Empty lines do not end a cue, since files have too many or too few."""
    blocks: list[tuple[_Clock, _Clock, list[str]]] = []
    lines = [line.strip() for line in text.split("\n")]
    has_header, skipping = is_webvtt(text), False
    for number, (before, line, after) in enumerate(
        zip(["", *lines], lines, [*lines[1:], ""], strict=False), 1
    ):
        if times := _CUE_TIMES.fullmatch(line):
            blocks.append((times.groups("")[:4], times.groups("")[4:], []))
            skipping = False
        elif "-->" in line and re.match(r"\d+:", line):
            raise ValueError(f"line {number} has times that cannot be read: {line[:60]!r}")
        elif not before and line:
            skipping = has_header and bool(re.match(r"(NOTE|STYLE|REGION)(\s|$)", line))
        is_cue_name = _CUE_TIMES.fullmatch(after) and (line.isdecimal() or (not before and has_header))
        if blocks and line and not (times or skipping or is_cue_name):
            blocks[-1][2].append(line)
    return blocks


def _counts_milliseconds(clocks: list[_Clock]) -> bool:
    """Teams pads none of its four numbers, so its 0:0:1.50 is one second and 50 milliseconds."""
    fields = [field for clock in clocks for field in clock]
    if not all(fields) or any(field != str(int(field)) or len(field) > 3 for field in fields):
        return False
    widths = {len(fraction) for *_, fraction in clocks}
    if widths == {1}:
        return False  # Tenths, as somebody would type them.
    has_short_field = any(len(minutes) == 1 or len(seconds) == 1 for _, minutes, seconds, _ in clocks)
    return has_short_field or {2, 3} <= widths


def _seconds(clock: _Clock, counts_milliseconds: bool = False) -> float:
    hours, minutes, seconds, fraction = clock
    whole = int(hours or 0) * 3600 + int(minutes) * 60 + int(seconds)
    return float(f"{whole}.{fraction.zfill(3) if counts_milliseconds else fraction}")


def _plain(text: str) -> str:
    return html.unescape(_MARKUP.sub("", text))


def _pieces(start: float, end: float, text: str) -> Line:
    """A word time starts what follows it, and that lasts until the next. One outside the cue is ignored."""
    starts, places = [start], [0]
    for tag in _WORD_TIME.finditer(text):
        if starts[-1] <= (time := _seconds(tag.groups(""))) <= end:
            starts.append(time)
            places.append(tag.start())
    if len(starts) == 1:
        return [Piece(start, end, " ".join(_plain(text).split()))]

    tokens, is_after_space = [], False
    for first, last, begin, stop in zip(starts, [*starts[1:], end], places, [*places[1:], None], strict=True):
        said = _plain(text[begin:stop])
        if words := " ".join(said.split()):
            # Some put the space before the time and some after it. A piece has it before its word.
            space = " " if is_after_space or said[0].isspace() else ""
            tokens.append(Piece(first, last, space + words))
        if said:
            is_after_space = said[-1].isspace()
    return whole_words(tokens)


def _cue(start: float, end: float, lines: list[str]) -> Cue:
    text = " ".join(lines)
    rows = [row for line in lines if (row := " ".join(_plain(line).split()))]
    tag = _VOICE.match(text)
    voice = " ".join(html.unescape(tag[1]).split()) if tag else None
    highlight = _END_OF_HIGHLIGHT.search(text)
    highlight_end = len(" ".join(_plain(text[: highlight.end()]).split())) if highlight else 0
    return Cue(start, end, rows, _pieces(start, end, text), voice, "</v>" in text.lower(), highlight_end)


def read_cues(text: str) -> list[Cue]:
    blocks = _blocks(text)
    unpadded = _counts_milliseconds([clock for start, end, _ in blocks for clock in (start, end)])
    return [_cue(_seconds(start, unpadded), _seconds(end, unpadded), lines) for start, end, lines in blocks]


def without_first(cue: Cue, letters: int) -> Cue:
    """The cue without so many characters at the start of its pieces, not counting spaces."""
    pieces: Line = []
    for piece in cue.pieces:
        place = 0
        while letters and place < len(piece.text):
            if not piece.text[place].isspace():
                letters -= 1
            place += 1
        if rest := piece.text[place:].strip():
            pieces.append(piece if pieces else piece._replace(text=rest))
    return cue._replace(pieces=pieces)


def letters_in(text: str) -> int:
    return len("".join(text.split()))
