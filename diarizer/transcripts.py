"""Who said what: reading a transcript, and giving each word or cue a speaker."""

import html
import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from math import isfinite
from typing import Any, NamedTuple

from diarizer.annotations import read_text
from diarizer.turns import Turn, Utterance
from gmmspec.toolkit import FilePath

_TIME = r"(?:(\d{1,3}):)?(\d{1,3}):(\d{1,2})(?:[.,:](\d{1,6}))?"
_CUE_TIMES = re.compile(rf"\s*{_TIME}\s*-+>\s*{_TIME}(\s.*)?")
_MARKUP = re.compile(
    r"</?(?:[ibuvc]|font|ruby|rt|lang)(?:[\s.][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE
)


class Piece(NamedTuple):
    """A word, with any space before it, or a whole cue."""

    start: float | None
    end: float | None
    text: str


Line = list[Piece]  # A segment or cue. No utterance spans two.


def _seconds(value: Any, unit: float = 1) -> float | None:
    return None if value is None or not isfinite(float(value)) else max(0.0, float(value) * unit)


def _piece(entry: dict[str, Any]) -> Piece:
    text = entry["word"] if "word" in entry else entry["text"]
    if not isinstance(text, str):
        raise TypeError("a text is not a string")
    if "offsets" in entry:  # whisper.cpp
        return Piece(_seconds(entry["offsets"]["from"], 1e-3), _seconds(entry["offsets"]["to"], 1e-3), text)
    # Transformers gives a timestamp.
    start, end = entry.get("timestamp") or (entry.get("start"), entry.get("end"))
    return Piece(_seconds(start), _seconds(end), text)


def _words(segment: Piece, words: Line) -> Line:
    if not words:
        return [segment]
    # Whisper puts the space in the word. Others leave it out, and some languages have none.
    if not any(word.text.startswith(" ") for word in words) and (
        " " in segment.text.strip() or not segment.text
    ):
        words = [word._replace(text=f" {word.text}") for word in words]
    if all(word.start is word.end is None for word in words):
        return [segment._replace(text="".join(word.text for word in words))]
    return words


def _whisper_lines(document: Any) -> list[Line]:
    if isinstance(document, list):
        document = {"segments": document}
    segments = next(
        (document[key] for key in ("segments", "transcription", "chunks") if key in document), None
    )
    loose = [_piece(word) for word in document.get("words") or []]
    if not segments:
        if segments is None and not loose:
            raise ValueError("it has no segments or words with times")
        return [_words(Piece(None, None, ""), loose)] if loose else []
    pieces = [_piece(segment) for segment in segments]
    words = [[_piece(word) for word in segment.get("words") or []] for segment in segments]
    if not any(words):
        # OpenAI's service lists the words apart from the segments.
        starts, index = [piece.start or 0 for piece in pieces], 0
        for word in loose:
            index = index if word.start is None else max(0, bisect_right(starts, word.start) - 1)
            words[index].append(word)
    return list(map(_words, pieces, words))


def _cue_lines(text: str) -> list[Line]:
    cues: list[tuple[float, float, list[str]]] = []
    lines, skipping = [line.strip() for line in text.split("\n")], False
    for number, (before, line, after) in enumerate(
        zip(["", *lines], lines, [*lines[1:], ""], strict=False), 1
    ):
        if times := _CUE_TIMES.fullmatch(line):
            start, end = (
                int(h or 0) * 3600 + int(m) * 60 + int(s) + float(f"0.{fraction or 0}")
                for h, m, s, fraction in (times.groups()[:4], times.groups()[4:8])
            )
            cues.append((start, end, []))
            skipping = False
        elif "-->" in line and re.match(r"\d+:", line):
            raise ValueError(f"line {number} has times that cannot be read: {line[:60]!r}")
        elif not before and line:
            skipping = bool(re.match(r"(NOTE|STYLE|REGION)(\s|$)", line)) and lines[0].startswith("WEBVTT")
        is_cue_name = _CUE_TIMES.fullmatch(after) and (
            line.isdecimal() or (not before and lines[0].startswith("WEBVTT"))
        )
        if cues and not (times or skipping or is_cue_name):
            cues[-1][2].append(line)
    if not cues and text.strip() and not lines[0].startswith("WEBVTT"):
        raise ValueError("it has no times, so it is not Whisper JSON, SRT or WebVTT")
    return [[Piece(start, end, html.unescape(_MARKUP.sub("", " ".join(said))))] for start, end, said in cues]


def read_transcript(path: FilePath) -> list[Line]:
    text = read_text(path).strip()
    try:
        return _whisper_lines(json.loads(text)) if re.match(r"\{|\[\s*[{\]]", text) else _cue_lines(text)
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(
            f"cannot read the transcript {path}: it is not laid out as Whisper's JSON is"
        ) from error
    except ValueError as error:
        raise ValueError(f"cannot read the transcript {path}: {error}") from error


def _timed(lines: list[Line]) -> Iterator[list[tuple[float, float, str]]]:
    """A piece without times is put right after the one before it, or at the start of its line right before the next."""
    last = 0.0
    for line in lines:
        known = (time for piece in line for time in piece[:2] if time is not None)
        last, spans = next(known, last), []
        for start, end, text in line:
            start = start if start is not None else last if end is None else end
            spans.append((start, last := max(start, end or start), text))
        yield spans


def _speaker(
    start: float, end: float, turns: Sequence[Turn], starts: list[float], reached: list[float]
) -> str:
    """Whoever speaks most between two times, or else is nearest. `reached` is the latest end up to each turn."""
    ended = bisect_left(reached, start)
    first = bisect_left(reached, reached[ended - 1]) if ended else 0
    nearby = turns[first : bisect_right(starts, end) + 1]
    shares: dict[str, float] = defaultdict(float)
    for turn in nearby:
        shares[turn.speaker] += max(0, min(end, turn.end) - max(start, turn.start))
    if any(shares.values()):
        return max(shares, key=shares.__getitem__)
    return (
        min(nearby, key=lambda turn: max(turn.start - end, start - turn.end)).speaker if nearby else "unknown"
    )


def attribute(lines: list[Line], turns: Sequence[Turn]) -> tuple[Utterance, ...]:
    """Split the lines where the speaker changes."""
    starts, reached = [turn.start for turn in turns], list(accumulate((turn.end for turn in turns), max))
    utterances = []
    for line, spans in zip(lines, _timed(lines), strict=True):
        found = [_speaker(start, end, turns, starts, reached) for start, end, _ in spans]
        # A word without times goes with its neighbour, not with whatever turn its borrowed time touches.
        timed = [piece.start is not None or piece.end is not None for piece in line]
        current = found[timed.index(True)] if any(timed) else found[0]
        speakers = [
            current := speaker if has_time else current
            for speaker, has_time in zip(found, timed, strict=True)
        ]
        for speaker, group in groupby(zip(speakers, spans, strict=True), key=lambda pair: pair[0]):
            begins, ends, texts = zip(*(span for _, span in group), strict=True)
            if text := " ".join("".join(texts).split()):
                utterances.append(Utterance(min(begins), max(ends), speaker, text))
    return tuple(utterances)
