"""A result as the columns of a table."""

from collections.abc import Sequence
from typing import Literal, get_args

from diarizer.editing import text_of_each_turn, word_by_word
from diarizer.result import Result, Turn, Utterance

Rows = Literal["turns", "utterances", "words"]


def columns_of(result: Result, rows: Rows) -> dict[str, list[object]]:
    if rows not in get_args(Rows):
        raise ValueError(f"rows must be one of {', '.join(get_args(Rows))}; got {rows!r}")
    if rows != "turns" and result.transcript is None:
        raise ValueError(f"{result.name} has no transcript, and so no {rows}")
    said = result.transcript or ()
    entries: Sequence[Turn | Utterance] = (
        result.turns if rows == "turns" else word_by_word(said) if rows == "words" else said
    )
    names = ("start", "end", "speaker", "confidence" if rows == "turns" else "text")
    columns = {name: [getattr(entry, name) for entry in entries] for name in names}
    if rows == "turns" and result.transcript is not None:
        columns["text"] = [*text_of_each_turn(result)]
    if result.channels is not None:
        columns["channel"] = [result.channel_of(entry.speaker) for entry in entries]
    return columns
