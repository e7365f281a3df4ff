"""A stream's final transcript. Its words were heard under live labels, which the final turns may have corrected."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from diarizer.result import Turn, Utterance, Word
from diarizer.transcription.transcriber import in_order
from diarizer.transcripts.attribution import attribute
from diarizer.transcripts.lines import Line, Piece


def _line_of(said: Utterance) -> Line:
    """Each word gets back the space that the text has before it, since some languages have none."""
    line, reached = [], 0
    for word in said.words:
        has_space = said.text.startswith(" ", reached)
        line.append(Piece(word.start, word.end, " " * has_space + word.text))
        reached += has_space + len(word.text)
    return line


def final_transcript(heard: Iterable[Utterance], turns: Sequence[Turn]) -> tuple[Utterance, ...]:
    lines = [_line_of(said) for said in in_order(heard) if said.words]
    # `attribute` can take a lone word for a cue, and then leaves it without the times of its words.
    return tuple(
        said if said.words else replace(said, words=(Word(said.start, said.end, said.text),))
        for said in attribute(lines, turns)
    )
