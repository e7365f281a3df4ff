"""Subtitles that show a line again for each of its words, with that word highlighted, as Whisper can write them."""

from itertools import pairwise

from diarizer.transcripts.lines import Piece
from diarizer.transcripts.subtitles.cues import Cue

_TOUCHING = 0.1  # Seconds. The line stays on the screen while its highlight moves.


def _runs(cues: list[Cue]) -> list[list[Cue]]:
    """Each shows one text while the highlight moves on. In a pause between two words, nothing is highlighted."""
    runs: list[list[Cue]] = []
    reached = 0  # The end of the last run's latest highlight.
    for cue in cues:
        is_unfinished = 0 < reached < len(" ".join(cue.rows)) and cue.rows == runs[-1][0].rows
        moves_on = not 0 < cue.highlight_end <= reached
        if is_unfinished and moves_on and cue.start - runs[-1][-1].end < _TOUCHING:
            runs[-1].append(cue)
            reached = max(reached, cue.highlight_end)
        else:
            runs.append([cue])
            reached = cue.highlight_end
    return runs


def _as_one(run: list[Cue]) -> list[Cue]:
    words = [cue for cue in run if cue.highlight_end]
    if len(words) < 2:
        return run  # It is only emphasis.
    text = " ".join(run[0].rows)
    edges = pairwise([0, *(word.highlight_end for word in words[:-1]), len(text)])
    pieces = [
        Piece(word.start, word.end, text[first:end]) for word, (first, end) in zip(words, edges, strict=True)
    ]
    return [run[0]._replace(end=run[-1].end, pieces=pieces)]


def with_highlights_as_word_times(cues: list[Cue]) -> list[Cue]:
    return [cue for run in _runs(cues) for cue in _as_one(run)]
