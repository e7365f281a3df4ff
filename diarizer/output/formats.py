"""Results as text in other programs' formats. Whatever a name or a transcript holds stays text."""

import csv
import html
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from diarizer.output.document import as_document
from diarizer.output.pictures import clock
from diarizer.result import Result, Utterance
from diarizer.text import as_field, distinct_fields, one_line, without_controls


def spreadsheet_cell(text: str) -> str:
    """A spreadsheet would run what starts like a formula."""
    text = without_controls(text).strip()
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) and text != "-" else text


def delimited(header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str = ",") -> str:
    """A table for a spreadsheet, in which text stays text."""
    writer = csv.writer(output := io.StringIO(), delimiter=delimiter, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow([spreadsheet_cell(cell) if isinstance(cell, str) else cell for cell in row])
    return output.getvalue()


def entries_of(result: Result) -> list[Utterance]:
    """What was said if that is known, and otherwise the turns."""
    if not result.transcript:
        return [Utterance(turn.start, turn.end, one_line(turn.speaker), "") for turn in result]
    return [Utterance(u.start, u.end, one_line(u.speaker), one_line(u.text)) for u in result.transcript]


def _caption(entry: Utterance) -> str:
    return f"{entry.speaker}: {entry.text}" if entry.text else entry.speaker


def _rttm(result: Result, recording: str | None = None) -> Iterator[str]:
    recording, speakers = recording or as_field(result.name), distinct_fields(turn.speaker for turn in result)
    for turn in result:
        times = f"{turn.start:.3f} {turn.end - turn.start:.3f}"
        channel = result.channel_of(turn.speaker) or 1
        yield f"SPEAKER {recording} {channel} {times} <NA> <NA> {speakers[turn.speaker]} {turn.confidence:.3f} <NA>"


def _csv_table(results: Sequence[Result]) -> Iterator[str]:
    writer = csv.writer(output := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    with_text = any(result.transcript is not None for result in results)
    output.write(f"recording,start,end,speaker,{'text' if with_text else 'confidence'}\n")
    for result in results:
        entries, name = entries_of(result), spreadsheet_cell(result.name)
        lasts: list[object] = (
            [spreadsheet_cell(e.text) for e in entries] if with_text else [turn.confidence for turn in result]
        )
        writer.writerows(
            [name, e.start, e.end, spreadsheet_cell(e.speaker), last]
            for e, last in zip(entries, lasts, strict=True)
        )
    yield output.getvalue().removesuffix("\n")


def _cue_times(entry: Utterance, point: str) -> str:
    start = round(entry.start * 1000)
    # Players drop a cue without length.
    both = (start, max(start + 1, round(entry.end * 1000)))
    return " --> ".join(
        f"{t // 3_600_000:02}:{t // 60_000 % 60:02}:{t // 1000 % 60:02}{point}{t % 1000:03}" for t in both
    )


def _srt(result: Result) -> Iterator[str]:
    for number, entry in enumerate(entries_of(result), 1):
        # SRT has no escapes, so look-alikes stand in for the characters that would start a tag.
        text = _caption(entry).translate(
            {ord("<"): "\uff1c", ord(">"): "\uff1e", ord("{"): "\uff5b", ord("}"): "\uff5d"}
        )
        yield f"{number}\n{_cue_times(entry, ',')}\n{text}\n"


def _vtt(result: Result) -> Iterator[str]:
    yield "WEBVTT\n"
    for entry in entries_of(result):
        voice, text = (html.escape(part, quote=False) for part in (entry.speaker, _caption(entry)))
        yield f"{_cue_times(entry, '.')}\n<v {voice}>{text}\n"


def _textgrid(result: Result) -> Iterator[str]:
    """A tier for each speaker. Its intervals must cover the recording without overlap."""

    def quoted(text: str) -> str:
        return '"' + text.replace('"', '""') + '"'

    entries = sorted(entries_of(result), key=lambda entry: entry.start)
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


def _eaf(result: Result) -> Iterator[str]:
    from diarizer.output.elan import eaf  # Only this format needs XML.

    yield eaf(result, entries_of(result))


def _audacity(result: Result) -> Iterator[str]:
    return (f"{entry.start:.6f}\t{entry.end:.6f}\t{_caption(entry)}" for entry in entries_of(result))


def _text(result: Result) -> Iterator[str]:
    for speaker, group in groupby(entries_of(result), key=lambda entry: entry.speaker):
        entries = list(group)
        said = Utterance(
            entries[0].start, entries[-1].end, speaker, " ".join(e.text for e in entries).strip()
        )
        yield f"[{clock(said.start)} - {clock(said.end)}] {_caption(said)}"


def _json(result: Result) -> Iterator[str]:
    yield json.dumps(as_document(result), indent=1, ensure_ascii=False)


def _json_list(results: Sequence[Result]) -> Iterator[str]:
    yield json.dumps(list(map(as_document, results)), indent=1, ensure_ascii=False)


def _csv(result: Result) -> Iterator[str]:
    return _csv_table([result])


def _rttm_of_all(results: Sequence[Result]) -> Iterator[str]:
    recordings = distinct_fields(result.name for result in results)
    return (line for result in results for line in _rttm(result, recordings[result.name]))


def _titled_texts(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        yield f"# {one_line(result.name)}"
        yield from _text(result)


def _html(result: Result) -> Iterator[str]:
    from diarizer.output.report import report  # Only this format needs Jinja2.

    yield report(result, as_document(result))


class OutputFormat(NamedTuple):
    suffix: str
    write: Callable[[Result], Iterable[str]]  # It gives lines, without their ends.
    # Only if a file can hold several recordings.
    write_several: Callable[[Sequence[Result]], Iterable[str]] | None = None
    # Whether that file is just one part after another, so that each can be printed at once.
    appendable: bool = False
    content_type: str = "text/plain"
    line_end: str = "\n"


# The commands, their help, the server and `Diarization.save` all take their formats from here.
FORMATS = {
    "rttm": OutputFormat(".rttm", _rttm, _rttm_of_all, appendable=True),
    "json": OutputFormat(".json", _json, _json_list, content_type="application/json"),
    "csv": OutputFormat(".csv", _csv, _csv_table, content_type="text/csv"),
    "srt": OutputFormat(".srt", _srt),
    "vtt": OutputFormat(".vtt", _vtt, content_type="text/vtt"),
    "textgrid": OutputFormat(".TextGrid", _textgrid),
    "eaf": OutputFormat(".eaf", _eaf, content_type="application/xml"),
    "audacity": OutputFormat(".labels", _audacity),
    "text": OutputFormat(".txt", _text, _titled_texts, appendable=True),
    "html": OutputFormat(".html", _html, content_type="text/html", line_end=""),
}

if TYPE_CHECKING:
    Format = str
else:
    Format = Literal[tuple(FORMATS)]  # The command's parser reads the choices from this type.


def format_of(path: Path) -> str:
    names = {format.suffix.lower(): name for name, format in FORMATS.items()} | {".htm": "html"}
    if path.suffix.lower() not in names:
        suffixes = ", ".join(format.suffix for format in FORMATS.values())
        raise ValueError(f"cannot tell a format from {path}; end it in {suffixes}, or name the format")
    return names[path.suffix.lower()]


def render(results: Sequence[Result], format: str, several: bool = False) -> str:
    """With `several`, the layout is the one for many recordings, however few there are."""
    if format not in FORMATS:
        raise ValueError(f"the format must be one of {', '.join(FORMATS)}; got {format!r}")
    chosen = FORMATS[format]
    if chosen.write_several and (several or len(results) != 1):
        lines = chosen.write_several(results)
    else:
        lines = (line for result in results for line in chosen.write(result))
    # A file name can hold bytes that are not text.
    return "".join(line + chosen.line_end for line in lines).encode(errors="replace").decode()
