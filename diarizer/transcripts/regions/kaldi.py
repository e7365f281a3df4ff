"""Regions in Kaldi's `segments`, whose rows are an utterance, its recording, a start, an end and perhaps a channel."""

import re
from collections import defaultdict
from collections.abc import Container
from pathlib import Path

from diarizer.result import Turn
from diarizer.transcripts.rows import Row, is_number, number_of, span_of
from gmmspec.files import FilePath

_CHANNEL = re.compile(r"(ch(an(nel)?)?[-_]?)?(\d{1,2}|[a-z])|<?na>?|mono|stereo|left|right|mix|all|-", re.I)


def is_segments(path: FilePath, rows: list[Row], expected: Container[str]) -> bool:
    """The rows look like UEM's, but name the recording where those give the channel."""
    first, suffix = rows[0][1], Path(path).suffix.lower()
    if suffix == ".uem" or len(first) not in (4, 5) or not all(map(is_number, first[2:4])):
        return False
    pairs = [fields[:2] for _, fields in rows if len(fields) > 1]
    if len({utterance for utterance, _ in pairs}) < len(pairs):
        return False  # No two utterances have the same id.
    if any(recording in expected for _, recording in pairs):
        return not any(utterance in expected for utterance, _ in pairs) or not _CHANNEL.fullmatch(first[1])
    if Path(path).name.lower() == "segments":
        return True
    if is_number(first[0]) and is_number(first[1]):
        return False  # The times of a lab file.
    return not all(_CHANNEL.fullmatch(recording) for _, recording in pairs)


def kaldi_regions(path: FilePath, rows: list[Row]) -> dict[str, list[Turn]]:
    recordings = defaultdict(list)
    for number, fields in rows:
        if len(fields) > 3 and is_number(fields[3]) and number_of(fields[3]) == -1:
            raise ValueError(f"{path}, line {number}: give the recording's length in place of the end -1")
        start, end = span_of(path, (number, fields), 2)
        recordings[fields[1]].append(Turn(start, end, "speech"))
    return dict(recordings)
