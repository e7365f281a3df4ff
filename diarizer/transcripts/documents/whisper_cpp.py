"""Transcripts in the JSON of whisper.cpp, which writes each token's bytes even if they are half a character."""

import codecs
import re
from typing import Any

from diarizer.text import has_stray_bytes, refuse_stray_bytes
from diarizer.transcripts.documents.entries import piece_of
from diarizer.transcripts.lines import Line, Piece, text_of
from diarizer.transcripts.units import in_seconds
from diarizer.transcripts.words import cut_into_lines, whole_words

_SPECIAL_TOKEN = re.compile(r"\[_\w+\]|<\|[^|]*\|>")  # Such as [_BEG_] and [_TT_150].
_SLACK = 1.0  # The seconds by which a word may lie outside its segment.


def is_whisper_cpp(document: Any) -> bool:
    entries = document.get("transcription") if isinstance(document, dict) else None
    return isinstance(entries, list) and any("offsets" in entry for entry in entries)


def _mended(entries: list[Any]) -> list[Piece]:
    """A character whose bytes are split goes to the piece in which it ends."""
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    pieces = []
    for number, entry in enumerate(entries, 1):
        piece = in_seconds(piece_of(entry), 1000)
        text = decoder.decode(piece.text.encode(errors="surrogateescape"), final=number == len(entries))
        pieces.append(piece._replace(text=text))
    return pieces


def _is_a_broken_character(entry: Any) -> bool:
    """Some models give a segment of just one byte, which no other completes."""
    text = piece_of(entry).text
    return len(text.strip()) == 1 and has_stray_bytes(text)


def _are_sound(words: Line, segment: Piece) -> bool:
    """Tokens may have lost characters, and their times may be missing, run backwards or leave out the silences."""
    times = [time for word in words for time in (word.start, word.end) if time is not None]
    if not times or segment.start is None or segment.end is None or text_of(words) != text_of([segment]):
        return False
    is_inside = segment.start - _SLACK <= times[0] < times[-1] <= segment.end + _SLACK
    return is_inside and times == sorted(times)


def _line(segment: Piece, tokens: list[Any]) -> Line:
    spoken = [token for token in tokens if not _SPECIAL_TOKEN.fullmatch(token["text"])]
    words = whole_words(_mended(spoken))
    return words if _are_sound(words, segment) else [segment]


def whisper_cpp_lines(document: Any) -> list[Line]:
    entries = document["transcription"]
    segments = _mended(entries)
    if any(has_stray_bytes(segment.text) for segment in segments):
        entries = [entry for entry in entries if not _is_a_broken_character(entry)]
        segments = _mended(entries)
    refuse_stray_bytes(text_of(segments), "it")

    # With --max-len 1 each token is a segment. Sentences in a language without spaces are longer than tokens.
    are_single = all(len(segment.text.split()) <= 1 for segment in segments)
    are_short = len(text_of(segments)) < 8 * len(segments)
    if are_single and are_short and any(segment.text.startswith(" ") for segment in segments):
        return cut_into_lines(whole_words(segments))
    return [
        _line(segment, entry.get("tokens") or []) for segment, entry in zip(segments, entries, strict=True)
    ]
