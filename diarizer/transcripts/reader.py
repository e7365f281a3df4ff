"""Reading a transcript, whose format is told by its content."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from diarizer.text import read_text_with_stray_bytes, refuse_stray_bytes
from diarizer.transcripts.ctm import ctm_lines, may_be_prose, place_of_times
from diarizer.transcripts.documents.layouts import is_json, json_lines
from diarizer.transcripts.lines import Line, Piece, text_of
from diarizer.transcripts.rows import rows_of, without_heading
from diarizer.transcripts.subtitles.cues import is_webvtt, read_cues
from diarizer.transcripts.subtitles.highlights import with_highlights_as_word_times
from diarizer.transcripts.subtitles.labels import labelled_lines
from diarizer.transcripts.subtitles.rolling import without_repeats
from diarizer.transcripts.tables import find_table, table_lines
from gmmspec.files import FilePath


def _lines(text: str, path: FilePath) -> list[Line]:
    if is_json(text):
        return json_lines(text)
    refuse_stray_bytes(text, "it")
    if (cues := read_cues(text)) or is_webvtt(text):
        return labelled_lines(without_repeats(with_highlights_as_word_times(cues)))
    if table := find_table(text):
        return table_lines(table)
    if not (rows := without_heading(all_rows := rows_of(text, path))):
        return []
    if (first_time := place_of_times(rows)) and not may_be_prose(rows, len(all_rows), first_time):
        return ctm_lines(rows, first_time)
    raise ValueError(
        "it has no times that can be read; give JSON, SRT, WebVTT, CTM, or a table of start, end and text"
    )


def _lines_with_words(text: str, label: FilePath) -> list[Line]:
    try:
        lines = [line for line in _lines(text, label) if text_of(line)]
        if lines and all(piece.start is piece.end is None for line in lines for piece in line):
            raise ValueError('it has no times; each segment or word needs a "start" and an "end"')
        return lines
    except ValueError as error:
        raise ValueError(f"cannot read the transcript {label}: {error}") from error


def read_transcript(path: FilePath) -> list[Line]:
    """The lines that have words. An empty transcript has none."""
    return _lines_with_words(read_text_with_stray_bytes(path), path)


def _plain(value: Any) -> object:
    """Recognizers return NumPy's numbers and arrays, generators, and objects of their own."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) else getattr(value, "__dict__", None)


def _is_line(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(piece, Piece) for piece in value)


def lines_of(transcript: FilePath | Mapping[str, Any] | list[Any]) -> list[Line]:
    """From a file, from what its JSON would hold, or from lines that were read before."""
    if isinstance(transcript, str | PathLike):
        return read_transcript(transcript)
    if isinstance(transcript, list) and all(map(_is_line, transcript)):
        return transcript
    return _lines_with_words(json.dumps(transcript, default=_plain, skipkeys=True), "that was given")
