"""The same person across recordings: the clustering loop, run on speakers in place of frames.

The loop compares every pair in every round, which thousands of speakers cannot afford. So speakers come in
batches, and each batch goes through the loop with just those of the people so far who are nearest to it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations, islice

import numpy as np

from diarizer.match_rule import MatchRule
from diarizer.recognition.embeddings import ENOUGH_SECONDS, Embedding
from diarizer.recognition.scores import Line, Profiles, least_score, line_of, profiles_of, scores_between
from diarizer.speakers.labels import clustered
from gmmspec import Array

MOST_SPEAKERS = 50_000
_WRONG_LINK_COST = 1  # In links that are missed.
_FEWEST_CANDIDATES = 10
_BATCH, _NEAREST, _SAMPLE = 64, 2, 256
# The score of a pair that must stay apart. No mean that it enters can reach even the lowest threshold.
_NEVER, _LOWEST_THRESHOLD = -1e30, -1e6


@dataclass(frozen=True)
class Person:
    # The weighted mean of its speakers' embeddings, which scores much as they do on average. One of all their speech
    # would also be surer of what strangers on one channel share, and large groups would swallow each other.
    embedding: Embedding
    weight: float
    speakers: frozenset[tuple[str, str]]  # Each is a recording, and a speaker of that.
    recordings: frozenset[str]
    label: str | None = None  # From an earlier linking.

    def may_be(self, other: "Person") -> bool:
        """Two speakers of one recording differ, and two labels that have been given out both stay."""
        return None in (self.label, other.label) and self.recordings.isdisjoint(other.recordings)


def one_speaker(recording: str, speaker: str, embedding: Embedding, label: str | None = None) -> Person:
    return Person(
        embedding,
        min(embedding.seconds, ENOUGH_SECONDS) ** 0.5,
        frozenset([(recording, speaker)]),
        frozenset([recording]),
        label,
    )


def as_one(people: Sequence[Person]) -> Person:
    weights = np.array([each.weight for each in people], np.float32)
    shares, embeddings = weights / weights.sum(), [each.embedding for each in people]
    vector, seconds = (
        shares @ [each.vector for each in embeddings],
        shares @ [each.seconds for each in embeddings],
    )
    return Person(
        Embedding(vector, float(seconds), embeddings[0].prior),
        float(weights.sum()),
        frozenset().union(*(each.speakers for each in people)),
        frozenset().union(*(each.recordings for each in people)),
        next((each.label for each in people if each.label), None),
    )


class _Groups:
    """The loop's model. A group has a weight for each person, and two groups have the mean score of their pairs."""

    def __init__(self, scores: Array, weights: Array, threshold: float) -> None:
        self._gains, self._weights = scores - threshold, weights

    def start(self) -> list[Array]:
        return list(np.diag(self._weights))

    def resegment(self, speakers: list[Array]) -> Array:
        return np.asarray(np.argmax(speakers, axis=0))

    def retrain(self, speakers: list[Array], segmentation: Array) -> list[Array]:
        """People never change groups, except by a merge."""
        return speakers

    def divergences(self, speakers: list[Array]) -> Array:
        shares = np.array(speakers) / np.sum(speakers, axis=1, keepdims=True)
        return np.asarray(-shares @ self._gains @ shares.T)

    def merge(self, a: Array, b: Array) -> tuple[Array, float]:
        return a + b, float(a @ self._gains @ b / (a.sum() * b.sum()))

    def labels(self, speakers: list[Array]) -> tuple[Array, Array]:
        return self.resegment(speakers), np.ones(len(self._weights))


def _grouped(scores: Array, weights: Array, threshold: float) -> Iterator[Array]:
    """The indices of each group's people.

    Only those can merge whom a chain of scores above the threshold connects, so each such set has a small loop of its own.
    """
    from scipy.sparse.csgraph import connected_components

    count, set_of = connected_components(scores > threshold, directed=False)
    for number in range(count):
        members = np.flatnonzero(set_of == number)
        for group in clustered(_Groups(scores[np.ix_(members, members)], weights[members], threshold)):
            yield members[group > 0]


class _People:
    """Those who have been found so far, among at most `capacity` speakers. `threshold` takes their number."""

    def __init__(
        self, rule: MatchRule, capacity: int, threshold: Callable[[int], float], line: Line | None
    ) -> None:
        self._rule, self._capacity, self._threshold, self._line = rule, capacity, threshold, line
        self.found: list[Person] = []
        # A row for each. The system backs it with memory only as it fills.
        self._profiles: Profiles | None = None

    def _keep(self, people: Sequence[Person]) -> None:
        """As they are, without linking them."""
        profiles = self._profiles_of(people)
        if self._profiles is None:
            self._profiles = Profiles(
                *(np.zeros((self._capacity, *rows.shape[1:]), rows.dtype) for rows in profiles)
            )
        for stored, rows in zip(self._profiles, profiles, strict=True):
            stored[len(self.found) :][: len(people)] = rows
        # Vectors are most of the memory, and this one is needed again only for a mean.
        self.found += [_with_vector_as(np.float16, each) for each in people]

    def gather(self, known: Iterable[Person], new: Iterable[Person]) -> list[Person]:
        for batch in _batches(known):
            self._keep(batch)
        for batch in _batches(new):
            self._link(batch)
        return self.found

    def _link(self, batch: Sequence[Person]) -> None:
        threshold = self._threshold(len(self.found))
        people, profiles = list(batch), self._profiles_of(batch)
        if self._profiles is not None:
            found = self._profiles.rows(slice(len(self.found)))
            nearest = self._nearest(batch, scores_between(profiles, found, self._rule), threshold)
            profiles = Profiles(*map(np.concatenate, zip(found.rows(nearest), profiles, strict=True)))
            people = [*map(self._take_out, nearest), *batch]

        scores = scores_between(profiles, profiles, self._rule).astype(float)
        for a, b in combinations(range(len(people)), 2):
            if not people[a].may_be(people[b]):
                scores[a, b] = scores[b, a] = _NEVER
        groups = _grouped(scores, np.array([each.weight for each in people]), threshold)
        self._keep([as_one([people[index] for index in group]) for group in groups])

    def _profiles_of(self, people: Sequence[Person]) -> Profiles:
        return profiles_of([each.embedding for each in people], self._rule, self._line)

    def _take_out(self, index: int) -> Person:
        """The last one moves into its place."""
        person, last = self.found[index], len(self.found) - 1
        for stored in (self.found, *(self._profiles or ())):
            stored[index] = stored[last]
        self.found.pop()
        return _with_vector_as(np.float32, person)

    def _nearest(self, batch: Sequence[Person], scores: Array, threshold: float) -> Array:
        """The indices of those found whom the batch may join. The highest comes first, as `_take_out` needs."""
        nearest: set[int] = set()
        for person, row in zip(batch, scores, strict=True):
            above = np.flatnonzero(row > threshold)
            best_first = above[np.argsort(-row[above])].tolist()
            nearest.update(
                islice((index for index in best_first if person.may_be(self.found[index])), _NEAREST)
            )
        return np.array(sorted(nearest, reverse=True), int)


def _with_vector_as(dtype: type, person: Person) -> Person:
    return replace(person, embedding=replace(person.embedding, vector=person.embedding.vector.astype(dtype)))


def _batches(people: Iterable[Person]) -> Iterator[list[Person]]:
    waiting = iter(people)
    while batch := list(islice(waiting, _BATCH)):
        yield batch


def people_among(
    known: Iterable[Person], new: Iterable[Person], count: int, rule: MatchRule, threshold: float | None
) -> list[Person]:
    """The `known` people with the `new` speakers who join them, and the people whom the others make up.

    Args:
        count: That of both together, or more.
    """
    if count > MOST_SPEAKERS:
        raise ValueError(f"at most {MOST_SPEAKERS:,} speakers can be linked, but there are {count:,}")

    def least(expected: int, found: int) -> float:
        return (
            least_score(max(expected, found, _FEWEST_CANDIDATES), _WRONG_LINK_COST)
            if threshold is None
            else max(threshold, _LOWEST_THRESHOLD)
        )

    # A host is in every recording, so speakers do not show how many people to expect, nor what they share on
    # a line. A sample is linked first, as if all its speakers differed.
    known, new = iter(known), iter(new)
    first_known, first_new = list(islice(known, _SAMPLE)), list(islice(new, _SAMPLE))
    size = len(first_known) + len(first_new)
    sample = _People(rule, size, partial(least, size), None).gather(first_known, first_new)
    line = line_of([each.embedding for each in sample], rule)
    people = _People(rule, count, partial(least, len(sample)), line)
    return people.gather(chain(first_known, known), chain(first_new, new))


def labels_of(
    people: Iterable[Person], order: Iterable[tuple[str, str]], taken: int = 0
) -> dict[tuple[str, str], str]:
    """For each speaker. People who have none are numbered in the `order` of the speakers, after those `taken`."""
    person_of = {speaker: person for person in people for speaker in person.speakers}
    labels: dict[tuple[str, str], str] = {}
    for speaker in order:
        if speaker not in labels:
            person = person_of[speaker]
            taken += person.label is None
            labels |= dict.fromkeys(person.speakers, person.label or f"person_{taken}")
    return labels
