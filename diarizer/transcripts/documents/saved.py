"""The transcript in a result that this program saved as JSON."""

from typing import Any

from diarizer.result import Utterance, Word
from diarizer.text import one_line
from diarizer.transcripts.documents.entries import piece_of
from diarizer.transcripts.lines import LabelledLine, Line, Piece


def is_saved_result(document: Any) -> bool:
    return isinstance(document, dict) and {"version", "recording", "turns"} <= set(document)


def _pieces(utterance: Piece, words: Line) -> Line:
    """The words, spaced as in the text. If somebody has corrected only the text, that is kept in their place."""
    spaced = Utterance(
        0, 0, "", utterance.text, tuple(Word(0, 0, word.text) for word in words)
    ).spaced_words()
    return [word._replace(text=each.text) for word, each in zip(words, spaced, strict=False)] or [utterance]


def saved_lines(document: Any) -> list[Line]:
    if document["version"] != 1:
        raise ValueError(
            f"it is a result of version {document['version']!r:.20}, and only version 1 is known"
        )
    lines: list[Line] = []
    for entry in document.get("transcript") or []:
        pieces = _pieces(piece_of(entry), [piece_of(word) for word in entry.get("words") or []])
        label = one_line(entry.get("speaker") or "")
        lines.append(LabelledLine(pieces, label) if label else pieces)
    return lines
