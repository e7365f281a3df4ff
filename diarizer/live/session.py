"""One stream's diarization as single steps, so that a server can batch them and run reviews elsewhere."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from diarizer.features import FRAME_RATE
from diarizer.live.hearing import Ear, embed, hear
from diarizer.live.memory import Memory
from diarizer.live.review import Review, Snapshot
from diarizer.live.tracker import Tracker
from diarizer.pipeline import PAUSE_WITHIN_TURN
from diarizer.prior import Prior
from diarizer.recognition.speakers import THRESHOLD, Recognizer
from diarizer.result import Diarization
from diarizer.turns import stretches
from diarizer.voices import BLOCK, WINDOW, Blocks
from gmmspec.toolkit import Array, BackendName

# In frames.
_DELAY = 6 * BLOCK
_FIRST_REVIEW, _MOST_BETWEEN_REVIEWS = 8 * FRAME_RATE, 120 * FRAME_RATE
_FIRST_NAMING, _NAMING_SPAN = FRAME_RATE // 2, 20 * FRAME_RATE


class LiveTurn(NamedTuple):
    """A piece of a turn. It starts where the last one ended if the same speaker goes on."""

    start: float
    end: float
    speaker: str
    name: str | None  # The enrolled name, once the voice has been recognised.
    confidence: float


class Models(NamedTuple):
    """What all streams share."""

    prior: Prior
    recognizer: Recognizer | None
    backend: BackendName


class Session:
    """It takes mono sound at 16 kHz."""

    def __init__(self, models: Models) -> None:
        self.models, self._memory = models, Memory()
        self.ear, self._tracker = Ear(self._memory), Tracker(models.prior.voice.spread, models.backend)
        self._told, self._last = 0, LiveTurn(0, 0, "", None, 0)
        self._spoken: Counter[int] = Counter()  # Frames for each label.
        self._names: dict[int, str | None] = {}
        self._speakers: dict[str, str] = {}
        self._next_review = _FIRST_REVIEW

    def add(self, sound: Array) -> None:
        if self.ear.ended:
            raise ValueError("the stream has ended; start a new one")
        self.ear.add(sound)

    def end(self, last_sound: Array) -> None:
        if not self.ear.ended:
            self.ear.end(last_sound)

    @property
    def ready(self) -> bool:
        return self.ear.ready

    @property
    def seconds(self) -> float:
        return self.ear.frames / FRAME_RATE

    @property
    def wants_review(self) -> bool:
        return self._spoken.total() >= self._next_review and not self.ear.ended

    def snapshot(self) -> Snapshot:
        spoken = self._spoken.total()
        self._next_review = spoken + min(max(_FIRST_REVIEW, int(0.4 * spoken)), _MOST_BETWEEN_REVIEWS)
        return self._memory.snapshot(self.ear.ended)

    def adopt(self, found: Review | None) -> None:
        if found is None or found.blocks is None or found.forgotten != self._memory.forgotten:
            return
        labels, frames = self._memory.adopt(found, self._tracker.unused_labels), np.flatnonzero(found.speech)
        firsts = np.searchsorted(frames, found.blocks.positions * BLOCK)
        blocks = found.blocks._replace(positions=found.blocks.positions + found.forgotten // BLOCK)
        self.ear.offset, self.ear.has_holes = found.offset, found.has_holes
        recent = self._tracker.recent
        again = [
            self.ear.excerpt(position * BLOCK, np.arange(BLOCK) < round(length * WINDOW))
            for position, length in zip(recent.positions, recent.lengths, strict=True)
        ]
        self._tracker.relearn(
            blocks, labels[firsts], self._memory.heard[frames[firsts]], embed(again, self.models.prior)
        )

    def conclude(self, found: Review | None) -> Diarization:
        if found is None:
            self._memory.drop_speech()
        else:
            labels, speech = self._memory.adopt(found, self._tracker.unused_labels), found.speech.copy()
            for label in np.unique(labels).tolist() if self.models.recognizer else ():
                speech[found.speech] = labels == label
                self._recognise(label, speech)
        turns = (
            replace(t, speaker=self._names.get(int(t.speaker)) or self._speaker(t.speaker))
            for t in self._memory.turns()
        )
        return Diarization(tuple(turns), "stream", self.seconds)

    def _speaker(self, label: str) -> str:
        """Numbered as they are first reported, since many labels never are."""
        return self._speakers.setdefault(label, f"speaker_{len(self._speakers) + 1}")

    def _recognise(self, label: int, speech: Array) -> None:
        if self.models.recognizer:
            match = self.models.recognizer.match(self._memory.spectrogram, speech, None, THRESHOLD)
            self._names[label] = match.name

    def _count_and_name(self, labels: Array) -> None:
        """A name is sought at first, and each time that a speaker's speech doubles, until there is plenty."""
        for label, count in Counter(labels.tolist()).items():
            before = self._spoken[label]
            self._spoken[label] += count
            has_doubled = self._spoken[label].bit_length() > before.bit_length()
            if self.models.recognizer and has_doubled and before < _NAMING_SPAN:
                ahead = self.ear.speech_between(self._told, self.ear.clock)
                own = ahead[self._tracker.labels_at(ahead // BLOCK)[0] == label]
                speech = self._memory.heard == label
                speech[own - self._memory.forgotten] = True
                if speech.sum() >= _FIRST_NAMING:
                    self._recognise(label, speech)

    def report(self, blocks: Blocks) -> list[LiveTurn]:
        due = self.ear.clock if self.ear.exhausted else max(self.ear.clock - _DELAY, 0)
        self._tracker.hear(blocks, self._told // BLOCK, due // BLOCK)
        frames, self._told = self.ear.speech_between(self._told, due), due
        labels, confidences = self._tracker.labels_at(frames // BLOCK)
        if not labels.any():
            return []
        self._memory.note(frames, labels, confidences)
        self._count_and_name(labels)
        turns = []
        for turn in stretches(frames, labels, confidences, FRAME_RATE, PAUSE_WITHIN_TURN):
            speaker, name = self._speaker(turn.speaker), self._names.get(int(turn.speaker))
            goes_on = speaker == self._last.speaker and turn.start - self._last.end < PAUSE_WITHIN_TURN
            start = self._last.end if goes_on else turn.start
            self._last = LiveTurn(start, turn.end, speaker, name, turn.confidence)
            turns.append(self._last)
        return turns


def advance(streams: Sequence[Session]) -> list[list[LiveTurn]]:
    """Take one step with each of these streams, which are ready and share their models."""
    heard = hear([stream.ear for stream in streams], streams[0].models.prior, streams[0].models.backend)
    return [stream.report(blocks) for stream, blocks in zip(streams, heard, strict=True)]
