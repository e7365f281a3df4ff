"""The voices of a result's speakers: their statistics, their embeddings and their enrolled names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from diarizer.audio.inputs import Given
from diarizer.editing import AnyResult, renamed
from diarizer.prior import Prior, required_match_rule
from diarizer.recognition.embeddings import ENOUGH_SECONDS, Embedding, embed
from diarizer.recognition.own_speech import speech_in_result
from diarizer.recognition.speakers import Match
from diarizer.recognition.statistics import Statistics, statistics_of
from diarizer.result import Result


def statistics_in(
    result: Result, speakers: Sequence[str], recording: Given | None, sample_rate: float | None, prior: Prior
) -> list[Statistics]:
    """For each of these speakers."""
    backgrounds = required_match_rule(prior).backgrounds
    found = {
        speaker: statistics_of(spectrogram, speech, backgrounds, ENOUGH_SECONDS)
        for speaker, spectrogram, speech in speech_in_result(result, speakers, recording, sample_rate, prior)
    }
    return [found[speaker] for speaker in speakers]


def embeddings_in(
    result: Result, speakers: Sequence[str], recording: Given | None, sample_rate: float | None, prior: Prior
) -> dict[str, Embedding]:
    statistics = statistics_in(result, speakers, recording, sample_rate, prior)
    return dict(zip(speakers, embed(statistics, required_match_rule(prior)), strict=True))


def best_scores(matches: Iterable[Match]) -> dict[str, float]:
    """For each name."""
    return {name: round(score, 2) for name, score in sorted(matches, key=lambda match: match.score) if name}


def named(result: AnyResult, matches: Mapping[str, Match]) -> AnyResult:
    """With the names of the speakers who have a match, and their scores."""
    names = {speaker: name for speaker, (name, _) in matches.items() if name}
    return replace(renamed(result, names), scores=best_scores(matches.values()))
