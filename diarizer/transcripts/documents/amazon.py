"""Transcripts in the JSON of Amazon Transcribe."""

from typing import Any

from diarizer.transcripts.documents.entries import checked_piece
from diarizer.transcripts.lines import Line
from diarizer.transcripts.words import lines_of_channels, spaced


def is_amazon(document: Any) -> bool:
    results = document.get("results") if isinstance(document, dict) else None
    return isinstance(results, dict) and ("items" in results or "channel_labels" in results)


def _words(items: list[Any], whole_text: str) -> Line:
    """Punctuation has no times, and goes with the word before it, or if it opens something with the next."""
    words: Line = []
    opening = ""
    for item in items:
        word = checked_piece(item.get("start_time"), item.get("end_time"), item["alternatives"][0]["content"])
        if item.get("type") != "punctuation":
            words.append(word._replace(text=opening + word.text))
            opening = ""
        elif not words or word.text in ("¿", "¡"):
            opening += word.text
        else:
            words[-1] = words[-1]._replace(text=words[-1].text + word.text)
    return spaced(words, whole_text)


def amazon_lines(document: Any) -> list[Line]:
    results = document["results"]
    whole_text = "".join(each["transcript"] for each in results.get("transcripts") or [])
    channels = (results.get("channel_labels") or {}).get("channels") or [results]
    return lines_of_channels(_words(channel["items"], whole_text) for channel in channels)
