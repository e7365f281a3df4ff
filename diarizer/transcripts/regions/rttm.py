"""Turns in NIST's RTTM."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from diarizer.result import Turn
from diarizer.transcripts.rows import Row, is_number, number_of, span_of
from gmmspec.files import FilePath

_OTHER_RTTM_RECORDS = {
    "SPKR-INFO",
    "SEGMENT",
    "NOSCORE",
    "NO_RT_METADATA",
    "LEXEME",
    "NON-LEX",
    "NON-SPEECH",
    "FILLER",
    "EDIT",
    "IP",
    "SU",
    "CB",
    "A/P",
}


def is_rttm(rows: list[Row]) -> bool:
    fields = rows[0][1]
    return fields[0].upper() in {"SPEAKER", *_OTHER_RTTM_RECORDS} and len(fields) > 4


def _with_whole_id(fields: list[str]) -> list[str]:
    """Scripts put a file's name into a record with its spaces, and its channel would then pass for the start."""
    for first_time in range(3, len(fields) - 4):
        times, unused = fields[first_time : first_time + 2], fields[first_time + 2 : first_time + 4]
        if all(map(is_number, times)) and unused == ["<NA>", "<NA>"]:
            return [fields[0], "_".join(fields[1 : first_time - 1]), *fields[first_time - 1 :]]
    return fields


class Record(NamedTuple):
    recording: str
    channel: str
    turn: Turn
    confidence: float | None


def rttm_records(path: FilePath, rows: list[Row]) -> Iterator[Record]:
    for number, fields in rows:
        if fields[0].upper() in _OTHER_RTTM_RECORDS:
            continue
        if fields[0].upper() != "SPEAKER" or len(fields) < 8:
            raise ValueError(f"{path}, line {number}: not an RTTM record: {' '.join(fields)[:60]!r}")
        fields = _with_whole_id(fields)
        after_speaker = max(8, len(fields) - 2)
        turn = Turn(*span_of(path, (number, fields), 3, is_duration=True), " ".join(fields[7:after_speaker]))
        score = "".join(fields[after_speaker : after_speaker + 1])
        is_confidence = is_number(score) and 0 <= number_of(score) <= 1
        yield Record(fields[1], fields[2], turn, number_of(score) if is_confidence else None)


def rttm_turns(path: FilePath, rows: list[Row]) -> dict[str, list[Turn]]:
    recordings = defaultdict(list)
    for record in rttm_records(path, rows):
        recordings[record.recording].append(record.turn)
    return dict(recordings)
