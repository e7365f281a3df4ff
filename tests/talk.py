"""A small result with overlap, words and channels."""

from diarizer import Diarization, Turn, Utterance, Word


def said(speaker, *words):
    """An utterance of words of half a second, from their starts and texts."""
    timed = tuple(Word(start, start + 0.5, text) for start, text in words)
    return Utterance(timed[0].start, timed[-1].end, speaker, " ".join(text for _, text in words), timed)


TALK = Diarization(
    (Turn(0, 4, "Ann", 0.9), Turn(3.5, 6, "Bob", 0.8), Turn(8, 10, "Ann", 0.7)),
    "talk",
    12,
    (
        said("Ann", (0, "Good"), (1, "morning,"), (2, "dear"), (3, "all.")),
        said("Bob", (4, "Hello.")),
        said("Ann", (9, "Bye.")),
    ),
    channels={"Ann": 1, "Bob": 2},
)
