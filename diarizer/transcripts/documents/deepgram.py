"""Transcripts in the JSON that Deepgram gives for a recording."""

from typing import Any

from diarizer.transcripts.documents.entries import checked_piece
from diarizer.transcripts.lines import Line
from diarizer.transcripts.words import lines_of_channels, spaced


def is_deepgram(document: Any) -> bool:
    results = document.get("results") if isinstance(document, dict) else None
    return isinstance(results, dict) and "channels" in results


def _words(alternative: Any) -> Line:
    words = [
        checked_piece(word["start"], word["end"], word.get("punctuated_word") or word["word"])
        for word in alternative.get("words") or []
    ]
    if (whole_text := alternative.get("transcript") or "").strip() and not words:
        raise ValueError("it has a text without times")
    return spaced(words, whole_text)


def deepgram_lines(document: Any) -> list[Line]:
    """The best alternative comes first."""
    channels = document["results"]["channels"]
    return lines_of_channels(_words(best) for channel in channels for best in channel["alternatives"][:1])
