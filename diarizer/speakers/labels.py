"""From a speaker model to a speaker for each frame."""

from collections import deque
from math import inf
from typing import Any, NamedTuple, Protocol, runtime_checkable

from diarizer.cluster import SpeakerModel, cluster
from diarizer.speakers.bayes import BayesModel
from diarizer.speakers.consensus import consensus
from gmmspec import Array


@runtime_checkable
class FindsOverlap(Protocol):
    """A speaker model may also have this."""

    def overlaps(self, speakers: list[Any], labels: Array) -> Array:
        """For each frame of speech, who else speaks beside the speaker in `labels`, or -1."""


class Labels(NamedTuple):
    """Each array has an entry for each frame of speech."""

    speakers: Array
    confidences: Array
    second_speakers: Array | None  # -1 where there is none, and None if the model cannot tell.


def clustered(model: SpeakerModel[Any], fewest: int = 1, most: float = inf) -> list[Any]:
    """The speakers of the loop's last round."""
    return deque(cluster(model, fewest=fewest, most=most), maxlen=1)[0]


def label_frames(
    model: SpeakerModel[Any], fewest: int = 1, most: float = inf, *, one_start: bool = False
) -> Labels:
    """`one_start` is up to five times as fast on a short recording, and less steady."""
    # Only that model's gains are log odds, by which rounds can be weighed against each other.
    if isinstance(model, BayesModel):
        speakers, agreement = consensus(
            [model] if one_start else [model, *model.other_starts()], fewest, most
        )
        labels, confidences = model.labels(speakers, agreement)
    else:
        speakers = clustered(model, fewest, most)
        labels, confidences = model.labels(speakers)
    second = model.overlaps(speakers, labels) if isinstance(model, FindsOverlap) else None
    return Labels(labels, confidences, second)
