"""Regions in lab files, whose rows are a start, an end and perhaps a label."""

import re

from diarizer.result import Turn
from diarizer.transcripts.rows import Row, span_of
from gmmspec.files import FilePath

_NOT_SPEECH = re.compile(r"sil(ence)?|sp|pau(se)?|non?[-_ ]?speech|ns|noise|music", re.IGNORECASE)
_HTK_UNITS = 1e7  # HTK counts time in 100 ns.


def lab_regions(path: FilePath, rows: list[Row]) -> dict[str, list[Turn]]:
    turns = [Turn(*span_of(path, row, 0), " ".join(row[1][2:])) for row in rows]
    is_htk = all(field.isdecimal() for _, fields in rows for field in fields[:2]) and turns[-1].end > 1e6
    scale = _HTK_UNITS if is_htk else 1
    spoken = (turn for turn in turns if not _NOT_SPEECH.fullmatch(turn.speaker))
    return {"": [Turn(turn.start / scale, turn.end / scale, "speech") for turn in spoken]}
