"""Reading saved results, which are our JSON or anybody's RTTM. The format is told by the content."""

import json
import re
from collections import defaultdict
from pathlib import Path

from diarizer.audio.recording import is_sound_file
from diarizer.output.document import from_document
from diarizer.result import Result, Turn
from diarizer.text import read_text
from diarizer.transcripts.regions.rttm import Record, rttm_records
from diarizer.transcripts.rows import rows_of, without_heading
from gmmspec.files import FilePath


def _from_json(path: FilePath, text: str) -> list[Result]:
    try:
        content = json.loads(text)
        return [from_document(document) for document in (content if isinstance(content, list) else [content])]
    except (ValueError, RecursionError) as error:
        raise ValueError(f"cannot read the result {path}: {error}") from error


def _channels(records: list[Record]) -> dict[str, int] | None:
    """Nearly all RTTM says 1 throughout, which means nothing."""
    if len({record.channel for record in records}) < 2:
        return None
    found = defaultdict(set)
    for record in records:
        found[record.turn.speaker].add(record.channel)
    alone = {speaker: channel for speaker, (channel, *others) in found.items() if not others}
    # Some tools count from 0, or use letters. Their channels are not ours.
    is_ours = all(re.fullmatch("[1-9][0-9]?", record.channel) for record in records)
    return {speaker: int(channel) for speaker, channel in alone.items()} if is_ours else None


def _turn(record: Record) -> Turn:
    start, end, speaker = record.turn.start, record.turn.end, record.turn.speaker
    # The end is a sum, and should not show its rounding.
    return Turn(start, round(end, 6), speaker, 1.0 if record.confidence is None else record.confidence)


def _from_rttm(path: FilePath, text: str) -> list[Result]:
    """RTTM does not say how long a recording is, so each ends with its last turn."""
    recordings = defaultdict(list)
    for record in rttm_records(path, without_heading(rows_of(text, path))):
        recordings[record.recording].append(record)
    results = []
    for name, records in recordings.items():
        turns = tuple(sorted(map(_turn, records), key=lambda turn: turn.start))
        results.append(Result(turns, name, max(turn.end for turn in turns), channels=_channels(records)))
    return results or [Result((), Path(path).stem, 0.0)]


def read_results(path: FilePath) -> list[Result]:
    """One for each recording in the file."""
    if is_sound_file(Path(path)):
        raise ValueError(f"{path} is a recording, not a result; `diarize` makes one of it")
    if Path(path).suffix.lower() in (".srt", ".vtt"):
        raise ValueError(f"{path} holds subtitles, not a result; give our JSON, or RTTM")
    if not (text := read_text(path)).strip() and Path(path).suffix.lower() == ".json":
        raise ValueError(f"{path} is empty")  # Only in RTTM does that mean a recording without speech.
    return _from_json(path, text) if text.lstrip().startswith(("{", "[")) else _from_rttm(path, text)
