"""The rows and fields of files that hold a record a line, such as RTTM, UEM and CTM."""

import re
from itertools import pairwise
from math import inf
from pathlib import Path

from gmmspec.files import FilePath

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")

Row = tuple[int, list[str]]  # A line's number and its fields.


def has_two_times(fields: list[str]) -> bool:
    return any(is_number(a) and is_number(b) for a, b in pairwise(fields))


def _fields(line: str, is_table: bool) -> list[str]:
    """A semicolon or comma separates fields where white space does not."""
    # A channel, a start and an end, as in ",1,0,60". The name before them may hold spaces and numbers.
    has_columns = is_table and "\t" not in line and re.search(r"[;,]\w+[;,][\d.]+[;,][\d.]+", line)
    if not re.search("[;,]", line) or (has_two_times(line.split()) and not has_columns):
        return line.split()
    return [field.strip(' "') for field in line.split(";" if ";" in line else ",") if field.strip(' "')]


def rows_of(text: str, path: FilePath) -> list[Row]:
    """Without comments and empty lines."""
    lines = (re.sub(r"(^|\s)(;;|#(\s|$)).*|^\s*[#;].*", "", line).strip() for line in text.splitlines())
    # Audacity puts a label's frequency range on a line of its own, after a backslash.
    kept = ((number, line) for number, line in enumerate(lines, 1) if not line.startswith("\\"))
    is_table = Path(path).suffix.lower() in (".uem", ".csv")  # In other files, a label may hold such commas.
    rows = [(number, _fields(line, is_table)) for number, line in kept]
    return [(number, fields) for number, fields in rows if fields]


def is_number(field: str) -> bool:
    return bool(_NUMBER.fullmatch(field))


def number_of(field: str) -> float:
    return float(field.replace(",", "."))


def span_of(path: FilePath, row: Row, first: int, is_duration: bool = False) -> tuple[float, float]:
    number, fields = row[0], row[1][first : first + 2]
    if len(fields) < 2 or not all(map(is_number, fields)):
        raise ValueError(
            f"{path}, line {number}: expected two times in seconds, found {' '.join(row[1])[:60]!r}"
        )
    start, end = map(number_of, fields)
    end += start * is_duration
    if not 0 <= start <= end < inf:
        raise ValueError(f"{path}, line {number}: a segment cannot run from {start:g} to {end:g}")
    return start, end


def without_heading(rows: list[Row]) -> list[Row]:
    """Leading lines without two times in a row are a title or column names."""
    timed = (index for index, (_, fields) in enumerate(rows) if has_two_times(fields))
    return rows[next(timed, 0) :]


def id_of(name: str) -> str:
    """What RTTM and UEM files call the recording of this name, since white space separates their fields."""
    return "_".join(name.split())
