"""Results as text in other programs' formats. Whatever a name or a transcript holds stays text."""

import csv
import html
import io
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal

from diarizer.output.pictures import clock
from diarizer.output.text import one_line, without_controls
from diarizer.result import Diarization
from diarizer.turns import Utterance

Format = Literal["rttm", "json", "csv", "srt", "vtt", "textgrid", "audacity", "text", "html"]
SUFFIXES: dict[str, str] = {
    "rttm": ".rttm",
    "json": ".json",
    "csv": ".csv",
    "srt": ".srt",
    "vtt": ".vtt",
    "textgrid": ".TextGrid",
    "audacity": ".labels",
    "text": ".txt",
    "html": ".html",
}
COMBINABLE = ("rttm", "json", "csv", "text")  # These can hold several recordings.
_JSON_VERSION = 1


def spreadsheet_cell(text: str) -> str:
    """A spreadsheet would run what starts like a formula."""
    text = without_controls(text).strip()
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) and text != "-" else text


def _entries(result: Diarization) -> list[Utterance]:
    """What was said if that is known, and otherwise the turns."""
    if result.transcript is None:
        return [Utterance(turn.start, turn.end, one_line(turn.speaker), "") for turn in result]
    return [Utterance(u.start, u.end, one_line(u.speaker), one_line(u.text)) for u in result.transcript]


def _label(entry: Utterance) -> str:
    return f"{entry.speaker}: {entry.text}" if entry.text else entry.speaker


def _rttm(result: Diarization) -> Iterator[str]:
    def field(text: str) -> str:
        return one_line(text).replace(" ", "_") or "_"

    for turn in result:
        times = f"{turn.start:.3f} {turn.end - turn.start:.3f}"
        yield f"SPEAKER {field(result.name)} 1 {times} <NA> <NA> {field(turn.speaker)} {turn.confidence:.3f} <NA>"


def as_document(result: Diarization) -> dict[str, object]:
    document: dict[str, object] = {
        "version": _JSON_VERSION,
        "recording": result.name,
        "duration": result.duration,
        "speakers": result.speaking_time(),
        "turns": list(map(vars, result)),
    }
    if result.transcript is not None:
        document["transcript"] = list(map(vars, result.transcript))
    return document


def _csv(results: Sequence[Diarization]) -> str:
    writer = csv.writer(output := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    with_text = any(result.transcript is not None for result in results)
    output.write(f"recording,start,end,speaker,{'text' if with_text else 'confidence'}\n")
    for result in results:
        entries, name = _entries(result), spreadsheet_cell(result.name)
        lasts: list[object] = (
            [spreadsheet_cell(e.text) for e in entries] if with_text else [turn.confidence for turn in result]
        )
        writer.writerows(
            [name, e.start, e.end, spreadsheet_cell(e.speaker), last]
            for e, last in zip(entries, lasts, strict=True)
        )
    return output.getvalue()


def _cue_times(entry: Utterance, point: str) -> str:
    start = round(entry.start * 1000)
    # Players drop a cue without length.
    both = (start, max(start + 1, round(entry.end * 1000)))
    return " --> ".join(
        f"{t // 3_600_000:02}:{t // 60_000 % 60:02}:{t // 1000 % 60:02}{point}{t % 1000:03}" for t in both
    )


def _srt(result: Diarization) -> Iterator[str]:
    for number, entry in enumerate(_entries(result), 1):
        # SRT has no escapes, so look-alikes stand in for the characters that would start a tag.
        text = _label(entry).translate(
            {ord("<"): "\uff1c", ord(">"): "\uff1e", ord("{"): "\uff5b", ord("}"): "\uff5d"}
        )
        yield f"{number}\n{_cue_times(entry, ',')}\n{text}\n"


def _vtt(result: Diarization) -> Iterator[str]:
    yield "WEBVTT\n"
    for entry in _entries(result):
        voice, text = (html.escape(part, quote=False) for part in (entry.speaker, _label(entry)))
        yield f"{_cue_times(entry, '.')}\n<v {voice}>{text}\n"


def _textgrid(result: Diarization) -> Iterator[str]:
    """A tier for each speaker. Its intervals must cover the recording without overlap."""

    def quoted(text: str) -> str:
        return '"' + text.replace('"', '""') + '"'

    entries = sorted(_entries(result), key=lambda entry: entry.start)
    tiers: dict[str, list[tuple[float, float, str]]] = {} if entries else {"speech": []}
    for entry in entries:
        tier = tiers.setdefault(entry.speaker, [])
        if (start := max(entry.start, reached := tier[-1][1] if tier else 0)) > reached:
            tier.append((reached, start, ""))
        tier.append((start, max(entry.end, round(start + 0.001, 6)), entry.text or entry.speaker))
    end = max(result.duration, 0.01, *(tier[-1][1] for tier in tiers.values() if tier))
    yield f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = {end}\ntiers? <exists>'
    yield f"size = {len(tiers)}\nitem []:"
    for number, (speaker, tier) in enumerate(tiers.items(), 1):
        if (reached := tier[-1][1] if tier else 0) < end:
            tier.append((reached, end, ""))
        yield f'    item [{number}]:\n        class = "IntervalTier"\n        name = {quoted(speaker)}'
        yield f"        xmin = 0\n        xmax = {end}\n        intervals: size = {len(tier)}"
        for index, (first, last, text) in enumerate(tier, 1):
            yield f"        intervals [{index}]:\n            xmin = {first}\n            xmax = {last}"
            yield f"            text = {quoted(text)}"


def _audacity(result: Diarization) -> Iterator[str]:
    return (f"{entry.start:.6f}\t{entry.end:.6f}\t{_label(entry)}" for entry in _entries(result))


def _text(result: Diarization) -> Iterator[str]:
    for speaker, group in groupby(_entries(result), key=lambda entry: entry.speaker):
        entries = list(group)
        said = Utterance(
            entries[0].start, entries[-1].end, speaker, " ".join(e.text for e in entries).strip()
        )
        yield f"[{clock(said.start)} - {clock(said.end)}] {_label(said)}"


_LINES: dict[str, Callable[[Diarization], Iterator[str]]] = {
    "rttm": _rttm,
    "srt": _srt,
    "vtt": _vtt,
    "textgrid": _textgrid,
    "audacity": _audacity,
    "text": _text,
}


def format_of(path: Path) -> str:
    formats = {suffix.lower(): name for name, suffix in SUFFIXES.items()} | {".htm": "html"}
    if path.suffix.lower() not in formats:
        raise ValueError(
            f"cannot tell a format from {path}; end it in {', '.join(SUFFIXES.values())}, or name the format"
        )
    return formats[path.suffix.lower()]


def render(results: Sequence[Diarization], format: str, several: bool = False) -> str:
    """With `several`, the layout is the one for many recordings, however few there are."""
    if format not in SUFFIXES:
        raise ValueError(f"the format must be one of {', '.join(SUFFIXES)}; got {format!r}")
    if format == "html":
        from diarizer.output.report import report

        text = report(results[0], as_document(results[0]))
    elif format == "json":
        documents = list(map(as_document, results))
        text = json.dumps(documents if several else documents[0], indent=1, ensure_ascii=False) + "\n"
    elif format == "csv":
        text = _csv(results)
    else:
        titled = several and format == "text"
        parts = ([f"# {one_line(result.name)}"] * titled + list(_LINES[format](result)) for result in results)
        text = "".join(f"{line}\n" for lines in parts for line in lines)
    # A file name can hold bytes that are not text.
    return text.encode(errors="replace").decode()
