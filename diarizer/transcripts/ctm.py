"""Transcripts in NIST's CTM, whose rows are a recording, a channel, a start, a duration, a word and a confidence."""

import re
from collections import defaultdict
from collections.abc import Iterator
from math import inf

from diarizer.transcripts.lines import Line, Piece
from diarizer.transcripts.rows import Row, is_number, number_of
from diarizer.transcripts.units import in_seconds, units_per_second
from diarizer.transcripts.words import lines_of_channels

_NO_WORD = re.compile(r"<(eps|sil|/?s|b|blank)>|!sil|@", re.IGNORECASE)


def _has_word_after(fields: list[str], first_time: int) -> bool:
    """Whether two times stand there, then one word, and then nothing or a confidence."""
    if len(fields) < first_time + 3:
        return False
    start, duration, _, *rest = fields[first_time : first_time + 4]
    has_confidence = all(is_number(field) or field.upper() == "NA" for field in rest)
    return is_number(start) and is_number(duration) and has_confidence


def place_of_times(rows: list[Row]) -> int | None:
    """Among a row's fields, or None if this is no CTM. It is later than 2 if the recording's name has spaces."""
    for _, fields in rows:
        for place in range(2, len(fields) - 2):
            # A word may be a number too, and then its row leaves the place open.
            if _has_word_after(fields, place) and not is_number(fields[place + 2]):
                return place if _has_word_after(rows[0][1], place) else None
    return None


def may_be_prose(rows: list[Row], rows_with_heading: int, first_time: int) -> bool:
    """A sentence can end like a record, as in "to flat 4 12 Broadway", and all before it would pass for a heading."""
    has_long_name = first_time > 2
    return 2 * len(rows) < rows_with_heading or (has_long_name and len(rows) == 1)


def _first_alternatives(rows: list[Row]) -> Iterator[Row]:
    """Several readings may stand between <ALT_BEGIN> and <ALT_END>, parted by <ALT>."""
    is_later = False
    for row in rows:
        marks = {field.upper() for field in row[1]} & {"<ALT_BEGIN>", "<ALT>", "<ALT_END>"}
        if marks:
            is_later = "<ALT>" in marks
        elif not is_later:
            yield row


def ctm_lines(rows: list[Row], first_time: int) -> list[Line]:
    channels: dict[tuple[str, str], Line] = defaultdict(list)
    for number, fields in _first_alternatives(rows):
        if not _has_word_after(fields, first_time):
            raise ValueError(f"line {number} is not a CTM record: {' '.join(fields)[:60]!r}")
        *name, channel = fields[:first_time]
        start, duration = map(number_of, fields[first_time : first_time + 2])
        if not 0 <= start <= start + duration < inf:
            raise ValueError(f"line {number} has a word that starts at {start:g} and lasts {duration:g}")
        if not _NO_WORD.fullmatch(word := fields[first_time + 2]):
            channels[" ".join(name), channel].append(Piece(start, round(start + duration, 6), f" {word}"))

    recordings = sorted({recording for recording, _ in channels})
    if len(recordings) > 1:
        raise ValueError(
            f"it covers {len(recordings)} recordings or utterances, such as {recordings[0][:40]!r} and "
            f"{recordings[1][:40]!r}; give a file with the rows of one recording"
        )
    unit = units_per_second([word for words in channels.values() for word in words], are_words=True)
    in_order = (sorted(words, key=lambda word: word.start or 0) for words in channels.values())
    return lines_of_channels([in_seconds(word, unit) for word in words] for words in in_order)
