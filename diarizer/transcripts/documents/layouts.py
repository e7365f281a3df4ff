"""Transcripts in JSON: telling whose layout a file has."""

import json
import re
from typing import Any

from diarizer.text import refuse_stray_bytes
from diarizer.transcripts.documents.amazon import amazon_lines, is_amazon
from diarizer.transcripts.documents.deepgram import deepgram_lines, is_deepgram
from diarizer.transcripts.documents.saved import is_saved_result, saved_lines
from diarizer.transcripts.documents.vosk import (
    is_of_vosk_transcriber,
    is_vosk,
    vosk_lines,
    vosk_transcriber_lines,
)
from diarizer.transcripts.documents.whisper import whisper_lines
from diarizer.transcripts.documents.whisper_cpp import is_whisper_cpp, whisper_cpp_lines
from diarizer.transcripts.lines import Line

_BETWEEN_VALUES = re.compile(r"[\s,]*")
# How to recognize and to read each layout that has one object for a whole recording. Any other is taken for Whisper's.
_DOCUMENTS = (
    (is_saved_result, saved_lines),
    (is_amazon, amazon_lines),
    (is_deepgram, deepgram_lines),
    (is_of_vosk_transcriber, vosk_transcriber_lines),
)


def is_json(text: str) -> bool:
    return bool(re.match(r"\s*(\{|\[\s*[{\]])", text))


def _objects(text: str) -> list[Any]:
    """Those of a list, or those that stand one after another, as a loop prints them."""
    decoder = json.JSONDecoder(strict=False)  # Some tools leave tabs and line breaks in their strings.
    objects: list[Any] = []
    place = len(text) - len(text.lstrip())
    while place < len(text):
        value, place = decoder.raw_decode(text, place)
        objects += value if isinstance(value, list) else [value]
        if between := _BETWEEN_VALUES.match(text, place):
            place = between.end()
    return objects


def _is_an_entry(value: Any) -> bool:
    """Rather than a whole transcript."""
    return "word" in value or (
        "text" in value and any(key in value for key in ("start", "timestamp", "offsets"))
    )


def _lines(text: str) -> list[Line]:
    objects = _objects(text)
    if len(objects) == 1 and is_whisper_cpp(objects[0]):
        return whisper_cpp_lines(objects[0])
    refuse_stray_bytes(text, "it")

    if any("offsets" in each for each in objects):
        return whisper_cpp_lines({"transcription": objects})
    if is_vosk(objects):
        return vosk_lines(objects)
    if len(objects) == 1 and not _is_an_entry(objects[0]):
        (document,) = objects
        read = next((read for fits, read in _DOCUMENTS if fits(document)), whisper_lines)
        return read(document)
    if any(
        any(fits(each) for fits, _ in _DOCUMENTS) or ("segments" in each and not _is_an_entry(each))
        for each in objects
    ):
        raise ValueError(f"it holds {len(objects)} results; give a file with that of one recording")
    return whisper_lines(objects)


def json_lines(text: str) -> list[Line]:
    """The text may hold stray bytes, which only whisper.cpp's layout excuses."""
    try:
        return _lines(text)
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(
            "it is not laid out as the JSON of Whisper, Vosk, Amazon Transcribe, Deepgram or this program is"
        ) from error
