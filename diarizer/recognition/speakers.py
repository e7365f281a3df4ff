"""Who is it: the enrolled name of one speaker, or those of all the speakers of a recording."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from diarizer.features import Spectrogram
from diarizer.features.views import speaker_frames
from diarizer.prior import Prior, match_rule_of
from diarizer.recognition.own_speech import own_speech
from diarizer.recognition.scorers import WRONG_NAME_COST, CalibratedScorer, FrameScorer, Scored
from diarizer.recognition.scores import least_score
from diarizer.recognition.statistics import Enrolment, Statistics, statistics_of
from diarizer.result import Turn, warn
from gmmspec import Array

__all__ = ["THRESHOLD", "Enrolment", "Match", "Recognizer", "enrolment_of", "speaker_frames"]

Speaker = TypeVar("Speaker")
THRESHOLD = least_score(1, WRONG_NAME_COST)  # The default where there is one candidate.
# Strangers in one recording share its room and its microphone, and can score up to about 7 against each other.
_ONE_VOICE = 12


class Match(NamedTuple):
    name: str | None  # None for a stranger.
    score: float  # The log-likelihood ratio of the best, or of the claimed, voice.


def enrolment_of(spectrogram: Spectrogram, speech: Array, prior: Prior) -> Enrolment:
    """The statistics of the wide view alone."""
    return statistics_of(spectrogram, speech, [prior.universal_background])[0]


class Recognizer:
    """Some enrolled voices. Where a method's `threshold` is None, it follows from the number of candidates."""

    def __init__(self, voices: Mapping[str, Statistics | Enrolment], prior: Prior) -> None:
        self.names, self.prior = list(voices), prior
        statistics = [[each] if isinstance(each, Enrolment) else each for each in voices.values()]
        self._scorer: CalibratedScorer | FrameScorer
        if rule := match_rule_of(prior):
            self._scorer = CalibratedScorer(statistics, rule)
        else:
            self._scorer = FrameScorer(statistics, prior.universal_background)
            warn(
                "the prior has no match rule, so its scores are not calibrated and strangers on a like channel "
                "get names; renew it with `diarize train --match-rule-only`"
            )

    @property
    def threshold(self) -> float:
        """The least score that gets one of the names, by default."""
        return self._scorer.threshold(len(self.names))

    def scored(self, spectrogram: Spectrogram, speech: Array) -> Scored:
        """What `matches` takes of one speaker, from a flag for each of their frames."""
        return self._scorer.score(spectrogram, speech)

    def scores(self, spectrogram: Spectrogram, speech: Array) -> Array:
        """One for each name."""
        return self.scored(spectrogram, speech).scores

    def match(
        self,
        spectrogram: Spectrogram,
        speech: Array,
        claim: str | None = None,
        threshold: float | None = None,
    ) -> Match:
        scores = self.scores(spectrogram, speech)
        best = int(scores.argmax()) if claim is None else self.names.index(claim)
        if threshold is None:
            threshold = self.threshold if claim is None else self._scorer.threshold(1)
        return Match(self.names[best] if scores[best] >= threshold else None, float(scores[best]))

    def scored_speakers(
        self, spectrogram: Spectrogram, turns: tuple[Turn, ...], detected: Array | None = None
    ) -> dict[str, Scored]:
        """Those of one channel or of a mix. `detected` flags its frames of speech."""
        speakers = own_speech(turns, len(spectrogram), detected)
        return {speaker: self.scored(spectrogram, speech) for speaker, speech in speakers if speech.any()}

    def matches(
        self,
        speakers: Mapping[Speaker, Scored],
        threshold: float | None = None,
        channel_of: Callable[[Speaker], int | None] = lambda _: None,
        fewest: int = 1,
    ) -> dict[Speaker, Match]:
        """For those speakers of one recording who get a name.

        A name goes to whoever scores best for it. Another gets it too only if the two are one voice on one channel,
        and if that leaves the `fewest` speakers that there can be.
        """
        threshold = self.threshold if threshold is None else threshold
        found: dict[Speaker, Match] = {}
        holders: dict[str, Speaker] = {}
        spare = max(len(speakers) - fewest, 0)
        for speaker, own in sorted(speakers.items(), key=lambda each: -each[1].scores.max()):
            name, score = self.names[own.scores.argmax()], float(own.scores.max())
            if score < threshold:
                break
            holder = holders.setdefault(name, speaker)
            if holder == speaker:
                found[speaker] = Match(name, score)
            elif spare and channel_of(holder) == channel_of(speaker) and self._are_one(speakers[holder], own):
                found[speaker], spare = Match(name, score), spare - 1
        return found

    def _are_one(self, a: Scored, b: Scored) -> bool:
        return self._scorer.between(a, b) >= _ONE_VOICE

    def names_for(self, spectrogram: Spectrogram, turns: tuple[Turn, ...]) -> dict[str, str]:
        """The enrolled name of each speaker who has one."""
        found = self.matches(self.scored_speakers(spectrogram, turns))
        return {speaker: name for speaker, (name, _) in found.items() if name}
