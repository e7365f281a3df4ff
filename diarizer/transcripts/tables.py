"""Transcripts with a column each for start, end and text, such as Whisper's TSV."""

import csv
import re
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from diarizer.transcripts.lines import Line, Piece
from diarizer.transcripts.rows import Row, is_number, number_of
from diarizer.transcripts.subtitles.cues import Cue
from diarizer.transcripts.subtitles.labels import labelled_lines
from diarizer.transcripts.units import in_seconds, units_per_second

_COLUMNS = ("start", "end", "text")
_LONGEST_HEADING = 30  # In lines.
# A comment, but not a spreadsheet's #N/A. After a backslash, Audacity gives a label's frequency range.
_REMARK = re.compile(r"#(\s|$)|\\")
_QUOTED = re.compile(r'"([^"]|"")*"')


class Table(NamedTuple):
    names: list[str]
    separator: str
    first_line: int  # That of the first row, counted from 0.
    lines: list[str]
    has_header: bool = True


def find_table(text: str) -> Table | None:
    """By the names of its columns, or failing those by two times and a text between tabs, as Audacity has them."""
    lines = text.split("\n")
    for index, line in enumerate(lines[:_LONGEST_HEADING]):
        for separator in "\t,;|":
            names = [cell.strip(' "').lower() for cell in line.split(separator)]
            if set(_COLUMNS) <= set(names):
                return Table(names, separator, index + 1, lines)
        cells = line.split("\t")
        if len(cells) == 3 and is_number(cells[0].strip()) and is_number(cells[1].strip()):
            return Table(list(_COLUMNS), "\t", index, lines, has_header=False)
    return None


def _cells_between_tabs(line: str) -> list[str]:
    """Whisper never quotes a cell, so one may start with a quotation mark that it does not close."""
    return [cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell for cell in line.split("\t")]


def _rows(table: Table) -> Iterator[Row]:
    lines = table.lines[table.first_line :]
    if table.separator == "\t":
        yield from enumerate(map(_cells_between_tabs, lines), table.first_line + 1)
        return
    ended = (f"{line}\n" for line in lines)
    reader = csv.reader(ended, delimiter=table.separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield table.first_line + reader.line_num, cells
    except csv.Error as error:
        number = table.first_line + reader.line_num
        raise ValueError(f"line {number} cannot be split into cells; check its quotation marks") from error


def _piece(number: int, row: dict[str, str]) -> Piece:
    times = [row.get(name, "").strip() for name in ("start", "end")]
    if not all(map(is_number, times)):
        raise ValueError(f"line {number} has times that cannot be read: {' '.join(times)[:60]!r}")
    start, end = map(number_of, times)
    if not 0 <= start <= end < inf:
        raise ValueError(f"line {number} cannot run from {times[0][:20]} to {times[1][:20]}")
    return Piece(start, end, row.get("text", "").strip())


def table_lines(table: Table) -> list[Line]:
    pieces, recordings = [], set()
    for number, cells in _rows(table):
        is_header = [cell.strip().lower() for cell in cells] == table.names
        if is_header or not "".join(cells).strip() or _REMARK.match(cells[0]):
            continue
        row = dict(zip(table.names, cells, strict=False))
        if table.names[-1] == "text":  # It may hold the separator without being quoted.
            rest = cells[len(table.names) - 1 :]
            row["text"] = table.separator.join(rest).rstrip(table.separator) if rest[1:] else "".join(rest)
        pieces.append(_piece(number, row))
        recordings.add(row.get("recording"))
    if len(recordings) > 1:
        raise ValueError(f"it covers {len(recordings)} recordings; give a file with the rows of one")
    unit = units_per_second(pieces)
    pieces = [in_seconds(piece, unit) for piece in pieces]
    if table.has_header:
        return [[piece] for piece in pieces]
    # Audacity's labels have no column for a speaker, so they name one as subtitles do.
    cues = [Cue(piece.start or 0, piece.end or 0, [piece.text], [piece]) for piece in pieces]
    return labelled_lines(cues, may_be_lone_words=True)
