"""Taking the speech of a result out of its recording, for a recognizer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from diarizer.audio import RATE, Recording, read_channels
from diarizer.audio.channels import with_mix, with_width
from diarizer.audio.spans import Span, spans_in
from diarizer.editing import exclusive
from diarizer.result import Result, Turn
from diarizer.transcription.tape import Clip, Tape, Window
from gmmspec import Array

MARGIN = 0.15  # Seconds that are taken beyond a turn, where nobody else speaks. Words begin and end softly.


def _widened(turns: Iterable[Turn], duration: float) -> Iterator[Turn]:
    """Turns of one channel, without overlap, so that no word is heard twice."""
    own = exclusive(turns)
    pauses = [(before.end + after.start) / 2 for before, after in pairwise(own)]
    for turn, earliest, latest in zip(own, [0, *pauses], [*pauses, duration], strict=False):
        yield Turn(max(turn.start - MARGIN, earliest), min(turn.end + MARGIN, latest), turn.speaker)


def spans_to_hear(result: Result) -> list[Span]:
    on_channel: dict[int | None, list[Turn]] = defaultdict(list)
    for turn in result:
        on_channel[result.channel_of(turn.speaker)].append(turn)
    return [
        Span(round(turn.start * RATE), round(turn.end * RATE), turn.speaker)
        for turns in on_channel.values()
        for turn in _widened(turns, result.duration)
    ]


def read_again(recording: Recording, channel: int | None, sample_rate: float | None) -> Iterator[Array]:
    """The chunks that `windows_of` takes, from the recording and any one channel that were diarized."""
    for chunk in read_channels(recording, sample_rate, quietly=True):
        yield chunk if channel is None else chunk[:, [channel - 1]]


def _clips(result: Result, chunks: Iterable[Array]) -> Iterator[Clip]:
    """Turn after turn. One that begins during another channel's waits for that to end."""
    waiting: dict[Span, list[Clip]] = {}  # In the order in which the spans began.
    highest = max((result.channels or {}).values(), default=1)
    chunks = (with_width(chunk, max(highest, chunk.shape[1])) for chunk in chunks)
    for span, first, sound in spans_in(with_mix(chunks), spans_to_hear(result)):
        own = sound[:, result.channel_of(span.speaker) or 0].copy()
        waiting.setdefault(span, []).append(Clip(span.speaker, first, own))
        for earliest, clips in list(waiting.items()):
            yield from clips
            if not clips or clips[-1].end < earliest.end:
                waiting[earliest] = []
                break
            del waiting[earliest]
    for clips in waiting.values():
        yield from clips


def windows_of(result: Result, chunks: Iterable[Array]) -> Iterator[Window]:
    """From the recording's chunks of (samples, channels), as they pass."""
    tape = Tape()
    for clip in _clips(result, chunks):
        yield from tape.add(clip)
    if rest := tape.rest():
        yield rest
