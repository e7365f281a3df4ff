"""Names for the speakers that were found, from the labels of a transcript."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence

from diarizer.result import Turn
from diarizer.transcripts.coverage import coverage_of
from diarizer.transcripts.lines import LabelledLine, Line
from diarizer.transcripts.subtitles.labels import OUR_GENERIC_LABEL

# What programs call a speaker whom they do not know, such as SPEAKER_00, Speaker B or spk_1.
_GENERIC_LABEL = re.compile(
    r"((speaker|spk|s)[-_ ]?)?\d+|(speaker|spk)([-_ ][a-z])?|unknown([_ ]speaker)?|\W*", re.IGNORECASE
)
_CLEAR_SHARE = 0.75  # Of a label's speech that is one speaker's, and of that speaker's that has the label.
_LEAST_COVER = 0.25  # Of a label's time in which the speaker talks. Cues hold pauses too.


def names_from_labels(lines: list[Line], turns: Sequence[Turn]) -> dict[str, str]:
    """For `rename`: a name for each speaker who has none yet, and who clearly is the one that a label stands for."""
    by_label = defaultdict(list)
    for line in lines:
        if isinstance(line, LabelledLine):
            by_label[line.label].append(line)
    if not by_label or not turns:
        return {}
    labels = list(by_label)
    speakers, shared, label_seconds = coverage_of(by_label.values(), turns)

    names, taken = {}, {speaker.casefold() for speaker in speakers}
    for speaker, row in zip(speakers, shared, strict=True):
        best = int(row.argmax())
        label = labels[best]
        is_clear = row[best] >= _CLEAR_SHARE * max(row.sum(), shared[:, best].sum())
        is_covered = row[best] >= _LEAST_COVER * label_seconds[best] > 0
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
