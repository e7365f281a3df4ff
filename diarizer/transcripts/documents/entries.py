"""One word or segment of a transcript in JSON."""

from math import isfinite
from typing import Any

from diarizer.transcripts.lines import Piece


def _time(value: Any) -> float | None:
    if value is None:
        return None
    try:
        time = float(value)
    except ValueError:
        raise ValueError(f"the time {value[:30]!r} is not a number") from None
    return max(0.0, time) if isfinite(time) else None


def checked_piece(start: Any, end: Any, text: Any) -> Piece:
    if not isinstance(text, str):
        raise TypeError("a text is not a string")
    return Piece(_time(start), _time(end), text)


def _time_if_readable(value: Any) -> float | None:
    """For keys that only some programs write, and in ways of their own."""
    try:
        return _time(value)
    except (TypeError, ValueError):
        return None


def _edge(entry: dict[str, Any], edge: str) -> Any:
    """The start or the end, under any of its usual keys."""
    if edge in entry:
        return entry[edge]
    return _time_if_readable(entry.get(f"{edge}_time", entry.get(f"{edge}Time")))


def piece_of(entry: dict[str, Any]) -> Piece:
    """With its times in the file's own unit."""
    text = entry["word"] if "word" in entry else entry["text"]
    if isinstance(entry.get("timestamp"), str):
        raise TypeError("a timestamp is not a pair")
    if "offsets" in entry:  # whisper.cpp
        return checked_piece(entry["offsets"]["from"], entry["offsets"]["to"], text)
    # Transformers gives a timestamp.
    times = entry.get("timestamp") or (_edge(entry, "start"), _edge(entry, "end"))
    piece = checked_piece(times[0], times[1], text)
    if (
        piece.start is not None
        and piece.end is None
        and (duration := _time_if_readable(entry.get("duration")))
    ):
        return piece._replace(end=round(piece.start + duration, 6))
    return piece
