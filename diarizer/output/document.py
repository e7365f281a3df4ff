"""A result as our JSON holds it, and back."""

from collections.abc import Mapping
from typing import Any

from diarizer.result import Result, Turn, Utterance, Word

# Keys that a reader can do without, such as "words" and "channels", do not make a new version.
_VERSION = 1
_OF_THE_SOUND = ("only_channel", "mixed_tracks")


def utterance_entry(said: Utterance) -> dict[str, object]:
    entry: dict[str, object] = {
        "start": said.start,
        "end": said.end,
        "speaker": said.speaker,
        "text": said.text,
    }
    if said.words:
        entry["words"] = [word._asdict() for word in said.words]
    return entry


def as_document(result: Result) -> dict[str, object]:
    document: dict[str, object] = {
        "version": _VERSION,
        "recording": result.name,
        "duration": result.duration,
        "speakers": result.speaking_time(),
    }
    if result.channels is not None:
        document["channels"] = dict(result.channels)
    document |= {key: int(value) for key in _OF_THE_SOUND if (value := getattr(result, key))}
    if result.scores is not None:
        document["scores"] = dict(result.scores)
    document["turns"] = list(map(vars, result))
    if result.transcript is not None:
        document["transcript"] = list(map(utterance_entry, result.transcript))
    return document


def _field(entry: object, key: str, kind: Any, what: str) -> Any:
    """People correct these files by hand, so nothing in one is taken on trust."""
    value = entry.get(key) if isinstance(entry, dict) else None
    if not isinstance(value, kind) or isinstance(value, bool):
        raise ValueError(f'"{key}" must be {what} in {entry!r:.90}')
    return value


def _number(entry: object, key: str) -> float:
    if not 0 <= (value := _field(entry, key, int | float, "a number")) < 1e12:
        raise ValueError(f'"{key}" cannot be {value!r:.30}')
    return float(value)


def _text(entry: object, key: str) -> str:
    return str(_field(entry, key, str, "text"))


def _list(entry: object, key: str) -> list[Any]:
    return list(_field(entry, key, list, "a list"))


def _span(entry: object) -> tuple[float, float]:
    start, end = _number(entry, "start"), _number(entry, "end")
    if end < start:
        raise ValueError(f"an entry cannot run from {start:g} to {end:g} s")
    return start, end


def _turn(entry: Mapping[str, Any]) -> Turn:
    span, speaker = _span(entry), _text(entry, "speaker")
    return Turn(*span, speaker, _number(entry, "confidence") if "confidence" in entry else 1.0)


def _utterance(entry: Mapping[str, Any]) -> Utterance:
    span, speaker, text = _span(entry), _text(entry, "speaker"), _text(entry, "text")
    words = _list(entry, "words") if "words" in entry else []
    return Utterance(*span, speaker, text, tuple(Word(*_span(word), _text(word, "text")) for word in words))


def from_document(document: object) -> Result:
    """The inverse of `as_document`. It ignores "speakers", which follows from the turns."""
    if not isinstance(document, dict) or not {"version", "turns"} <= document.keys():
        raise ValueError('it has no "version" and "turns", so it is not a result of diarize')
    if (version := _number(document, "version")) > _VERSION:
        raise ValueError(f"it has format version {version:g}; upgrade gmmspec to read it")
    turns = tuple(sorted(map(_turn, _list(document, "turns")), key=lambda turn: turn.start))
    transcript = channels = scores = None
    if document.get("transcript") is not None:
        transcript = tuple(map(_utterance, _list(document, "transcript")))
    if document.get("channels") is not None:
        listed = _field(document, "channels", dict, "an object")
        channels = {speaker: int(_number(listed, speaker)) for speaker in listed}
    only_channel, mixed_tracks = (
        int(_number(document, key)) if document.get(key) else None for key in _OF_THE_SOUND
    )
    if document.get("scores") is not None:
        listed = _field(document, "scores", dict, "an object")
        scores = {name: float(_field(listed, name, int | float, "a number")) for name in listed}
    name, duration = _text(document, "recording"), _number(document, "duration")
    return Result(
        turns,
        name,
        duration,
        transcript,
        channels=channels,
        scores=scores,
        only_channel=only_channel,
        mixed_tracks=mixed_tracks,
    )
