"""Linking the speakers of results that are in memory."""

from collections.abc import Iterable

from diarizer.output.diarization import Diarization
from diarizer.prior import Prior, as_prior, required_match_rule
from diarizer.recognition.linking import labels_of, one_speaker, people_among
from diarizer.settings import check_threshold
from gmmspec.files import FilePath


def link(
    results: Iterable[Diarization], *, threshold: float | None = None, prior: FilePath | Prior | None = None
) -> list[Diarization]:
    """Copies of these results, in which each person has one label throughout, such as person_3.

    Args:
        results: They must know their sound, as those do that `diarize` makes from a path or an array.
        threshold: The least score that links two speakers. By default it rises with their number.
        prior: A file that `diarize train` wrote.
    """
    check_threshold(threshold)
    by_key, prior = {str(number): result for number, result in enumerate(results)}, as_prior(prior)
    for result in by_key.values():
        if not isinstance(result, Diarization):
            raise TypeError(
                f"link takes a list of what diarize returns, but one is a {type(result).__name__}"
            )
        if result and result.sound is None:
            raise ValueError(
                f"the result {result.name} does not know its sound; diarize it from a path or an array"
            )
    speakers = [(key, speaker) for key, result in by_key.items() for speaker in result.speakers]
    heard = (
        one_speaker(key, speaker, embedding)
        for key, result in by_key.items()
        for speaker, embedding in result.embeddings(prior=prior).items()
    )
    labels = labels_of(
        people_among([], heard, len(speakers), required_match_rule(prior), threshold), speakers
    )
    return [
        result.rename({each: labels[key, each] for each in result.speakers}) for key, result in by_key.items()
    ]
