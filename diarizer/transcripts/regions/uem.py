"""Regions in NIST's UEM, whose rows are a recording, a channel, a start and an end."""

from collections import defaultdict
from collections.abc import Callable, Container
from math import isclose
from typing import NamedTuple

from diarizer.result import Turn
from diarizer.transcripts.rows import Row, has_two_times, id_of, is_number, number_of, span_of
from gmmspec.files import FilePath


class _Reading(NamedTuple):
    """One way to read a UEM row, whose name may hold spaces, and whose times may be followed by further columns."""

    name: str
    channel: str
    first_time: int  # Its place among the fields.
    numbers: list[float]  # The start, the end and any others.
    further_columns: int


def _narrowed(readings: list[_Reading], *signs: Callable[[_Reading], bool]) -> list[_Reading]:
    """Each sign in turn keeps the readings that show it, if any do."""
    for sign in signs:
        readings = list(filter(sign, readings)) or readings
    return readings


def _readings(path: FilePath, row: Row, expected: Container[str]) -> list[_Reading]:
    """The plausible ones, by the row alone."""
    fields, readings = row[1], []
    for place in range(2, len(fields) - 1):
        if has_two_times(fields[place : place + 2]):
            name, numbers = id_of(" ".join(fields[: place - 1])), filter(is_number, fields[place:])
            readings.append(
                _Reading(name, fields[place - 1], place, [*map(number_of, numbers)], len(fields) - place - 2)
            )
    if not readings:
        span_of(path, row, 2)  # It says what stands where the times should.

    def has_a_usual_channel(reading: _Reading) -> bool:
        is_usual = reading.channel in ("0", "1", "2") or not is_number(reading.channel)
        # In `talk 3 1 5 30`, a longer name on channel 1 is likelier than channel 3 and a stray number.
        is_explained = all(number <= 1 for number in reading.numbers[2:]) or has_its_duration_last(reading)
        return is_usual or (reading.name in expected and (is_explained or fields[-3] != "1"))

    def takes_no_score_for_the_end(reading: _Reading) -> bool:
        start, end, *_ = reading.numbers
        return end > 1 or end >= start

    def has_its_duration_last(reading: _Reading) -> bool:
        start, end, *rest = reading.numbers
        return len(rest) == 1 and isclose(rest[0], end - start, abs_tol=0.011)

    return _narrowed(readings, has_a_usual_channel, takes_no_score_for_the_end, has_its_duration_last)


def uem_regions(path: FilePath, rows: list[Row], expected: Container[str]) -> dict[str, list[Turn]]:
    """A row with several readings follows the rows that have one, or failing those, the `expected` recordings' rows."""
    all_readings = [_readings(path, row, expected) for row in rows]
    models = [readings[0] for readings in all_readings if len(readings) == 1]
    models = models or [each for readings in all_readings for each in readings if each.name in expected]
    names, channels = {each.name for each in models}, {each.channel for each in models}
    layouts = {each.further_columns for each in models}
    recordings = defaultdict(list)
    for row, readings in zip(rows, all_readings, strict=True):
        left = _narrowed(
            readings,
            lambda reading: reading.channel in channels,
            lambda reading: reading.further_columns in layouts,
            lambda reading: reading.name in names or reading.name in expected,
        )
        # Nearly every file's channel is 1, and nearly every row ends with its times.
        on_channel_1 = [each for each in left if each.channel == "1"]
        if len(on_channel_1) == 1 and not on_channel_1[0].further_columns:
            left = on_channel_1
        elif not any(each.name in names or each.name in expected for each in left):
            # The row would go to a recording that nothing else speaks of.
            left = [each for each in readings if each.name in expected and not each.further_columns] or left
        if len(left) > 1:
            raise ValueError(
                f"{path}, line {row[0]}: it is unclear which numbers are the times; "
                "give just a name without spaces, a channel, a start and an end"
            )
        recordings[left[0].name].append(Turn(*span_of(path, row, left[0].first_time), "speech"))
    return dict(recordings)
