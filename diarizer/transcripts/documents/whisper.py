"""Transcripts in the JSON of Whisper, and in any other that lists segments or words with a start and an end."""

from bisect import bisect_right
from typing import Any

from diarizer.text import one_line
from diarizer.transcripts.documents.entries import piece_of
from diarizer.transcripts.lines import Line, Piece
from diarizer.transcripts.units import in_seconds, units_per_second
from diarizer.transcripts.words import cut_into_lines, punctuated, spaced

_SEGMENT_KEYS = ("segments", "transcription", "chunks")


def _line(segment: Piece, words: Line) -> Line:
    if not words:
        return [segment]
    words = spaced(words, segment.text)
    if all(word.start is word.end is None for word in words):
        return [segment._replace(text="".join(word.text for word in words))]
    return words


def _words_by_segment(segments: list[Piece], words: Line) -> list[Line]:
    """OpenAI's service lists the words apart from the segments."""
    grouped: list[Line] = [[] for _ in segments]
    starts, index = [segment.start or 0 for segment in segments], 0
    for word in words:
        index = index if word.start is None else max(0, bisect_right(starts, word.start) - 1)
        grouped[index].append(word)
    return grouped


def _lines_of_words(words: Line, whole_text: str) -> list[Line]:
    unit = units_per_second(words, are_words=True)
    return cut_into_lines(spaced([in_seconds(word, unit) for word in words], whole_text))


def _lines_of_segments(entries: list[Any], loose: Line) -> list[Line]:
    segments = [piece_of(entry) for entry in entries]
    words = [[piece_of(word) for word in entry.get("words") or []] for entry in entries]
    # Words show the unit best. If they count milliseconds, their segments may still count seconds.
    word_unit = units_per_second([word for line in words for word in line] or loose, are_words=True)
    segment_unit = 1 if word_unit == 1 else units_per_second(segments) or word_unit
    word_unit = word_unit or segment_unit

    segments = [in_seconds(segment, segment_unit) for segment in segments]
    if any(words):
        words = [[in_seconds(word, word_unit) for word in line] for line in words]
    else:
        words = _words_by_segment(segments, [in_seconds(word, word_unit) for word in loose])
    return list(map(_line, segments, words))


def _are_words(entries: list[Any]) -> bool:
    """Some tools list words where others list segments, as Transformers does when asked for word times."""
    if all("word" in entry for entry in entries):
        return True
    if any(entry.get("words") for entry in entries):
        return False
    # A handful may be short answers, and a long text is a sentence in a language without spaces.
    texts = [piece_of(entry).text for entry in entries]
    are_short = sum(map(len, texts)) < 10 * len(texts)
    return len(texts) >= 20 and are_short and all(len(text.split()) <= 1 for text in texts)


def whisper_lines(document: Any) -> list[Line]:
    if isinstance(document, list):
        document = {"segments": document}
    entries: list[Any] = next((document[key] for key in _SEGMENT_KEYS if document.get(key)), [])
    whole_text = document.get("text") or ""
    if loose := [piece_of(word) for word in document.get("words") or []]:
        loose = punctuated(loose, one_line(whole_text))
    if not entries and not loose:
        entries = document.get("utterances") or []  # AssemblyAI's, which are too long to prefer to its words.

    if entries and not loose and _are_words(entries):
        return _lines_of_words([piece_of(entry) for entry in entries], whole_text)
    if entries:
        return _lines_of_segments(entries, loose)
    if loose:
        return _lines_of_words(loose, whole_text)
    is_known = not document or any(key in document for key in (*_SEGMENT_KEYS, "words", "utterances", "text"))
    if whole_text.strip() or not is_known:
        raise ValueError("no segments or words with times were found in it")
    return []
