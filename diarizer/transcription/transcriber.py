"""What a recognizer of words must do, and running one over a result's speech."""

from collections.abc import Callable, Iterable
from math import isfinite
from typing import Protocol, runtime_checkable

from diarizer.audio import RATE
from diarizer.result import Result, Utterance, Word
from diarizer.transcription.speech import spans_to_hear, windows_of
from diarizer.transcription.tape import Window
from gmmspec import Array

_WITHOUT_SPACES = {"ja", "km", "lo", "my", "th", "yue", "zh"}


class Transcriber(Protocol):
    def __call__(self, sound: Array, language: str | None, /) -> Iterable[tuple[float, float, str]]:
        """The start, the end and the text of each word in up to 30 s of speech, as float32 at 16 kHz."""


@runtime_checkable
class TellsLanguage(Protocol):
    """A transcriber may also have this. It is asked once for each recording whose language is not given."""

    def language_of(self, sound: Array) -> str | None: ...


def _checked(found: list[tuple[float, float, str]]) -> list[Word]:
    try:
        words = [Word(float(start), max(float(start), float(end)), text) for start, end, text in found]
        is_sound = all(isfinite(word.start + word.end) and isinstance(word.text, str) for word in words)
    except (TypeError, ValueError):
        is_sound = False
    if not is_sound:
        raise ValueError("a transcriber must return a start and an end in seconds, and a text, for each word")
    return words


def _spaced(words: list[Word], language: str | None) -> list[Word]:
    """Each with the space before it, if the language has spaces."""
    if language in _WITHOUT_SPACES:
        return words
    if not any(word.text.startswith(" ") for word in words):
        return [word._replace(text=f" {word.text}") for word in words]
    # Whisper gives "a.m." as " a" and ".m.", which must not go to two speakers.
    whole = words[:1]
    for word in words[1:]:
        if word.text.startswith(" "):
            whole.append(word)
        else:
            whole[-1] = Word(whole[-1].start, max(whole[-1].end, word.end), whole[-1].text + word.text)
    return whole


def hear(
    transcriber: Transcriber, window: Window, language: str | None
) -> tuple[list[Utterance], str | None]:
    """What is said in a window, and in which language. That is found out if it is not given."""
    sound = window.sound()
    if language is None and isinstance(transcriber, TellsLanguage):
        language = transcriber.language_of(sound)
    words = _checked(list(transcriber(sound, language) or ()))
    return window.utterances(_spaced(words, language)), language


def in_order(utterances: Iterable[Utterance]) -> tuple[Utterance, ...]:
    return tuple(sorted(utterances, key=lambda said: said.start))


def transcript_of(
    result: Result,
    chunks: Iterable[Array],
    transcriber: Transcriber,
    language: str | None,
    report: Callable[[float], object],
) -> tuple[Utterance, ...]:
    """From the recording's chunks of (samples, channels). `report` gets the share of the speech that is done."""
    utterances: list[Utterance] = []
    done, speech = 0.0, sum(span.end - span.first for span in spans_to_hear(result)) / RATE
    report(0.0)
    for window in windows_of(result, chunks):
        said, language = hear(transcriber, window, language)
        utterances += said
        done += window.seconds
        report(min(done / speech, 1.0))
    return in_order(utterances)
