"""Taking stretches out of sound as it passes."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gmmspec import Array


class Span(NamedTuple):
    """In samples."""

    first: int
    end: int
    speaker: str


def spans_in(chunks: Iterable[Array], spans: Iterable[Span]) -> Iterator[tuple[str, int, Array]]:
    """The speaker, the place and the samples of each span, in a piece for each chunk that it touches."""
    coming, begun, reached = deque(sorted(spans)), list[Span](), 0
    for chunk in chunks:
        start, reached = reached, reached + len(chunk)
        while coming and coming[0].first < reached:
            begun.append(coming.popleft())
        for span in begun:
            first = max(span.first, start)
            if span.end > first:
                yield span.speaker, first, chunk[first - start : span.end - start]
        begun = [span for span in begun if span.end > reached]
