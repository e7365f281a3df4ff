"""Transcripts in the JSON of Whisper and its relatives."""

from bisect import bisect_right
from math import isfinite
from typing import Any

from diarizer.transcripts.lines import Line, Piece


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


def whisper_lines(document: Any) -> list[Line]:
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
