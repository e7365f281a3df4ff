"""A stream's final transcript. Its words were heard under live labels, which the final turns may have corrected."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from diarizer.result import Turn, Utterance, Word
from diarizer.transcription.transcriber import in_order
from diarizer.transcripts.attribution import attribute
from diarizer.transcripts.lines import Piece


def final_transcript(heard: Iterable[Utterance], turns: Sequence[Turn]) -> tuple[Utterance, ...]:
    lines = [
        [Piece(*word) for word in said.spaced_words()] for said in in_order(heard) if said.spaced_words()
    ]
    # `attribute` can take a lone word for a cue, and then leaves it without the times of its words.
    return tuple(
        said if said.words else replace(said, words=(Word(said.start, said.end, said.text),))
        for said in attribute(lines, turns)
    )
