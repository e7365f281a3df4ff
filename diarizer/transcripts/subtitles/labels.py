"""Speakers' labels in cues, as in "Ann: Good morning"."""

import re
from statistics import mean

from diarizer.transcripts.lines import LabelledLine, Line, text_of
from diarizer.transcripts.subtitles.cues import Cue, letters_in, without_first

OUR_GENERIC_LABEL = re.compile(r"speaker_\d+")
_LABEL = re.compile(r"([^:]{1,80}):(?: |$)")
_SECONDS_TO_SAY_A_NAME = 2


def _looks_like_a_name(text: str) -> bool:
    """Unlike "He said" and "Yes."."""
    words = text.split()
    is_phrase = len(words) > 1 and words[0][0].isupper() and words[-1].isalpha() and words[-1].islower()
    return len(words) <= 6 and not is_phrase and not text.endswith((".", "?", "!", ","))


def _are_only_labels(cues: list[Cue], may_be_lone_words: bool) -> bool:
    """Whether this is our SRT of a result without a transcript, whose cues say only who speaks."""
    texts = [text_of(cue.pieces) for cue in cues]
    if any(": " in text or not _looks_like_a_name(text) for text in texts):
        return False
    if any(OUR_GENERIC_LABEL.fullmatch(text) for text in texts):
        return True
    if may_be_lone_words:
        return False
    # Names that take turns, and that are shown for longer than it takes to say them.
    take_turns = 1 < len(set(texts)) < len(texts) and all(text.istitle() for text in texts)
    return take_turns and mean(cue.end - cue.start for cue in cues) > _SECONDS_TO_SAY_A_NAME


def _labels_of_all(cues: list[Cue]) -> list[str] | None:
    """If every cue starts with one. Where only some do, the colon may as well belong to what is said."""
    matches = [_LABEL.match(text_of(cue.pieces)) for cue in cues]
    labels = [match[1].strip() for match in matches if match]
    may_be_chance = len(labels) == 1 and "speaker" not in labels[0].lower()
    if len(labels) < len(cues) or may_be_chance:
        return None
    return labels if len(set(labels)) < len(labels) or all(map(_looks_like_a_name, labels)) else None


def _labelled(cue: Cue, label: str) -> Line:
    # WhisperX puts its labels in brackets.
    name = label[1:-1] if label.startswith("[") and label.endswith("]") else label
    return LabelledLine(
        without_first(cue, letters_in(f"{label}:")).pieces, name, None if cue.voice else cue.pieces
    )


def labelled_lines(cues: list[Cue], may_be_lone_words: bool = False) -> list[Line]:
    """A line for each cue that has words, with any label taken off its text.

    With `may_be_lone_words`, cues such as "Yes" and "No" are not taken for names, however they take turns.
    """
    cues = [cue for cue in cues if text_of(cue.pieces)]
    if _are_only_labels(cues, may_be_lone_words):
        return []
    labels = _labels_of_all(cues)
    lines = []
    for index, cue in enumerate(cues):
        text = text_of(cue.pieces)
        if text == cue.voice and not cue.has_end_tag:
            continue  # Our WebVTT of a result without a transcript.
        if cue.voice and text.startswith(f"{cue.voice}: "):
            lines.append(_labelled(cue, cue.voice))
        elif labels and not cue.voice:
            lines.append(_labelled(cue, labels[index]))
        else:
            lines.append(cue.pieces)
    return lines
