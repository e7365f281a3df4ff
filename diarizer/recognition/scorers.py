"""Scoring some speech against all enrolled voices at once."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from diarizer.features import Spectrogram
from diarizer.features.views import speaker_frames
from diarizer.match_rule import MatchRule
from diarizer.recognition.embeddings import ENOUGH_SECONDS, embed
from diarizer.recognition.scores import Profiles, least_score, line_of, profiles_of, scores_between
from diarizer.recognition.statistics import Statistics, statistics_of
from gmmspec import GMM, AdaptedModels, Array

WRONG_NAME_COST = 5  # In names that are missed.


class Scored(NamedTuple):
    scores: Array  # One for each voice.
    profile: Profiles | None  # Of the speech itself.


class CalibratedScorer:
    """Its scores are log-likelihood ratios, by the prior's match rule."""

    def __init__(self, voices: Sequence[Statistics], rule: MatchRule) -> None:
        embeddings = embed(voices, rule)
        self._rule, self._line = rule, line_of(embeddings, rule)
        self._voices = profiles_of(embeddings, rule, self._line)

    def score(self, spectrogram: Spectrogram, speech: Array) -> Scored:
        statistics = statistics_of(spectrogram, speech, self._rule.backgrounds, ENOUGH_SECONDS)
        profile = profiles_of(embed([statistics], self._rule), self._rule, self._line)
        return Scored(scores_between(profile, self._voices, self._rule)[0].astype(float), profile)

    def threshold(self, candidates: int) -> float:
        return least_score(candidates, WRONG_NAME_COST)

    def between(self, a: Scored, b: Scored) -> float:
        assert a.profile and b.profile
        return float(scores_between(a.profile, b.profile, self._rule)[0, 0])


class FrameScorer:
    """For a prior that has no match rule: the mean log-likelihood ratio per frame of adapted mixtures.

    It rises with any likeness of the channels, so it cannot tell whether two speakers of one recording are one.
    """

    _RELEVANCE, _THRESHOLD = 20.0, 0.35

    def __init__(self, voices: Sequence[Statistics], background: GMM) -> None:
        adapted = [background.adapt_to(*views[0], self._RELEVANCE) for views in voices]
        self._background, self._models = background, AdaptedModels(background, adapted)

    def score(self, spectrogram: Spectrogram, speech: Array) -> Scored:
        frames = speaker_frames(spectrogram, speech, self._background)
        return Scored(self._models.log_likelihood_ratios(frames), None)

    def threshold(self, candidates: int) -> float:
        return self._THRESHOLD

    def between(self, a: Scored, b: Scored) -> float:
        return -inf
