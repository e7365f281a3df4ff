"""The sufficient statistics of one person's speech, which are what we store of a voice."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.features.views import MOST_SECONDS, VIEWS, excerpt, frames_in
from diarizer.fitted_numbers import checked_numbers
from diarizer.match_rule import digest_of_mixtures
from diarizer.prior import Prior, match_rule_of
from gmmspec import GMM, Array


class Enrolment(NamedTuple):
    """Those of one view. They add up, so a voice can be added to."""

    counts: Array
    sums: Array

    @property
    def seconds(self) -> float:
        return float(self.counts.sum()) / FRAME_RATE


# For each of `VIEWS`, or for the wide one alone.
Statistics = Sequence[Enrolment]


def statistics_of(
    spectrogram: Spectrogram, speech: Array, backgrounds: Sequence[GMM], most_seconds: float = MOST_SECONDS
) -> Statistics:
    """Of the flagged frames, of which there must be some, in as many views as there are backgrounds."""
    spectrogram, speech = excerpt(spectrogram, speech, most_seconds)
    return [
        Enrolment(*background.statistics(frames_in(view, spectrogram, speech, background)))
        for view, background in zip(VIEWS, backgrounds, strict=False)
    ]


def added(parts: Sequence[Statistics]) -> Statistics:
    """Of all the speech together. The later views count only if the parts that have them are half of it."""
    totals = []
    for view in range(max(map(len, parts))):
        counts, sums = zip(*(part[view] for part in parts if view < len(part)), strict=True)
        totals.append(Enrolment(np.sum(counts, axis=0), np.sum(sums, axis=0)))
    return totals if totals[-1].seconds > 0.499 * totals[0].seconds else totals[:1]


class Backgrounds:
    """A prior's mixtures for the views, and how statistics under them are written as named arrays."""

    def __init__(self, prior: Prior) -> None:
        rule = match_rule_of(prior)
        self.mixtures = rule.backgrounds if rule else [prior.universal_background]
        self._digests = {"prior": prior.digest, "other_views": digest_of_mixtures(self.mixtures[1:])}
        # The wide view's arrays have the plain names, as in the first release.
        self._prefixes = ["", *(f"{view}." for view in list(VIEWS)[1:])][: len(self.mixtures)]

    def arrays_of(self, statistics: Statistics, speaker: str = "") -> dict[str, Array | str]:
        """`speaker` begins their names, where a file holds several."""
        named = zip(self._prefixes, statistics, strict=True)
        return self._digests | {
            f"{speaker}{prefix}{field}": values.astype(np.float32)
            for prefix, view in named
            for field, values in view._asdict().items()
        }

    def fit(self, arrays: Mapping[str, Array]) -> bool:
        """Whether these were written under the same universal background."""
        return str(arrays["prior"]) == self._digests["prior"]

    def statistics_in(self, arrays: Mapping[str, Array], speaker: str = "") -> Statistics:
        """Of the views that still hold. A missing array is a `KeyError`, and an unusable one a `ValueError`."""
        views = len(self.mixtures) if str(arrays.get("other_views")) == self._digests["other_views"] else 1
        return [
            Enrolment(
                checked_numbers(arrays, f"{speaker}{prefix}counts", (gmm.components,)),
                checked_numbers(arrays, f"{speaker}{prefix}sums", (gmm.components, gmm.dimensions)),
            )
            for prefix, gmm in zip(self._prefixes[:views], self.mixtures, strict=False)
        ]
