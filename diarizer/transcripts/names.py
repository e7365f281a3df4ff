"""Names for the speakers that were found, from the labels of a transcript."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence

import numpy as np

from diarizer.result import Turn, joined
from diarizer.transcripts.lines import LabelledLine, Line
from diarizer.transcripts.subtitles.labels import OUR_GENERIC_LABEL
from gmmspec import Array

# What programs call a speaker whom they do not know, such as SPEAKER_00, Speaker B or spk_1.
_GENERIC_LABEL = re.compile(
    r"((speaker|spk|s)[-_ ]?)?\d+|(speaker|spk)([-_ ][a-z])?|unknown([_ ]speaker)?|\W*", re.IGNORECASE
)
_CLEAR_SHARE = 0.75  # Of a label's speech that is one speaker's, and of that speaker's that has the label.
_LEAST_COVER = 0.25  # Of a label's time in which the speaker talks. Cues hold pauses too.


def _spans_by_label(lines: list[Line]) -> dict[str, Array]:
    """(pieces, 2) for each label."""
    spans = defaultdict(list)
    for line in lines:
        if isinstance(line, LabelledLine):
            for start, end, _ in line:
                if start is not None and end is not None and end > start:
                    spans[line.label].append((start, end))
    return {label: np.array(found) for label, found in spans.items()}


def _seconds_within(spans: Array, turns: list[Turn]) -> Array:
    """How long one speaker talks within each span. The turns are in order and do not overlap."""
    edges = np.ravel([(turn.start, turn.end) for turn in turns])
    steps = np.ravel([(0, turn.end - turn.start) for turn in turns])
    talked_until = np.interp(spans, edges, np.cumsum(steps))
    return np.asarray(talked_until[:, 1] - talked_until[:, 0])


def names_from_labels(lines: list[Line], turns: Sequence[Turn]) -> dict[str, str]:
    """For `rename`: a name for each speaker who has none yet, and who clearly is the one that a label stands for."""
    spans = _spans_by_label(lines)
    by_speaker = defaultdict(list)
    for turn in joined(turns, pause=0):
        by_speaker[turn.speaker].append(turn)
    if not spans or not by_speaker:
        return {}

    labels, all_spans = list(spans), np.concatenate(list(spans.values()))
    owners = np.repeat(np.arange(len(labels)), [len(found) for found in spans.values()])
    label_seconds = np.bincount(owners, all_spans[:, 1] - all_spans[:, 0])
    # (speakers, labels), in seconds.
    shared = np.array([np.bincount(owners, _seconds_within(all_spans, own)) for own in by_speaker.values()])

    names, taken = {}, {speaker.casefold() for speaker in by_speaker}
    for speaker, row in zip(by_speaker, shared, strict=True):
        best = int(row.argmax())
        label = labels[best]
        is_clear = row[best] >= _CLEAR_SHARE * max(row.sum(), shared[:, best].sum())
        is_covered = row[best] >= _LEAST_COVER * label_seconds[best]
        is_free = not _GENERIC_LABEL.fullmatch(label) and label.casefold() not in taken
        if OUR_GENERIC_LABEL.fullmatch(speaker) and is_clear and is_covered and is_free:
            names[speaker] = label
            taken.add(label.casefold())
    return names


def with_unused_labels(lines: list[Line], speakers: Container[str]) -> list[Line]:
    """What may have been a label goes back into the text if it has named no speaker, so that nothing is lost."""

    def as_kept(line: Line) -> Line:
        if (
            not isinstance(line, LabelledLine)
            or line.label in speakers
            or _GENERIC_LABEL.fullmatch(line.label)
        ):
            return line
        return line.as_written or line

    return list(map(as_kept, lines))
