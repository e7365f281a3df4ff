"""One stream's diarization as single steps, so that a server can batch them and run reviews elsewhere."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from diarizer.features import FRAME_RATE
from diarizer.features.embedding import BLOCK, UNIT_FRAMES, Blocks
from diarizer.live.frontend import FrontEnd, embed, step_together
from diarizer.live.memory import Memory
from diarizer.live.review import Review, Snapshot
from diarizer.live.tracker import Tracker
from diarizer.output.diarization import Diarization
from diarizer.pipeline import Pipeline
from diarizer.recognition.results import best_scores
from diarizer.recognition.scorers import Scored
from diarizer.recognition.speakers import Match
from diarizer.segmentation.turns import labelled_turns, pause_within_turn
from gmmspec import Array, compiling_at_once

# In frames.
_DELAY = 6 * BLOCK
_LEAST_BETWEEN_REVIEWS, _MOST_BETWEEN_REVIEWS = 3 * FRAME_RATE, 120 * FRAME_RATE
_FIRST_NAMING, _NAMING_SPAN = FRAME_RATE // 2, 20 * FRAME_RATE


class LiveTurn(NamedTuple):
    """A piece of a turn. It starts where the last one ended if the same speaker goes on."""

    start: float
    end: float
    speaker: str
    name: str | None  # The enrolled name, once the voice has been recognised.
    confidence: float


class Session:
    """It takes mono sound at 16 kHz."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pause = pause_within_turn(pipeline.prior)
        self.pipeline, self._memory = pipeline, Memory(self._pause)
        self.front_end = FrontEnd(self._memory, pipeline.prior.usual_cepstrum, pipeline.prior.speech_rule)
        self._tracker = Tracker(pipeline.prior.voice.spread, pipeline.settings.backend)
        self._reported, self._last = 0, LiveTurn(0, 0, "", None, 0)
        self._spoken: Counter[int] = Counter()  # Frames for each label.
        self._scored: dict[int, Scored] = {}
        self._matches: dict[int, Match] = {}
        self._speakers: dict[str, str] = {}
        self._next_review = _LEAST_BETWEEN_REVIEWS

    def add(self, sound: Array) -> None:
        if self.front_end.ended:
            raise ValueError("the stream has ended; start a new one")
        self.front_end.add(sound)

    def end(self, last_sound: Array) -> None:
        if not self.front_end.ended:
            self.front_end.end(last_sound)

    @property
    def ready(self) -> bool:
        return self.front_end.ready

    @property
    def seconds(self) -> float:
        return self.front_end.frames / FRAME_RATE

    @property
    def reported_seconds(self) -> float:
        """All speech before this time has been reported."""
        return self._reported / FRAME_RATE

    @property
    def pause(self) -> float:
        """In seconds. A shorter one does not end a turn."""
        return self._pause

    @property
    def wants_review(self) -> bool:
        return self._spoken.total() >= self._next_review and not self.front_end.ended

    def snapshot(self) -> Snapshot:
        spoken = self._spoken.total()
        self._next_review = spoken + min(max(_LEAST_BETWEEN_REVIEWS, spoken // 2), _MOST_BETWEEN_REVIEWS)
        return self._memory.snapshot(self.front_end.ended)

    def adopt(self, found: Review | None) -> None:
        if found is None or found.blocks is None or found.forgotten != self._memory.forgotten:
            return
        labels, frames = self._memory.adopt(found, self._tracker.unused_labels), np.flatnonzero(found.speech)
        firsts = np.searchsorted(frames, found.blocks.positions * BLOCK)
        blocks = found.blocks._replace(positions=found.blocks.positions + found.forgotten // BLOCK)
        self.front_end.offset, self.front_end.has_holes = found.offset, found.has_holes
        recent = self._tracker.recent
        again = [
            self.front_end.excerpt(position * BLOCK, np.arange(BLOCK) < round(length * UNIT_FRAMES))
            for position, length in zip(recent.positions, recent.lengths, strict=True)
        ]
        self._tracker.relearn(
            blocks, labels[firsts], self._memory.reported[frames[firsts]], embed(again, self.pipeline.prior)
        )
        self._free_names()

    def conclude(self, found: Review | None) -> Diarization:
        if found is None:
            self._memory.drop_speech()
        else:
            labels, speech = self._memory.adopt(found, self._tracker.unused_labels), found.speech.copy()
            for label in np.unique(labels).tolist() if self.pipeline.recognizer else ():
                speech[found.speech] = labels == label
                self._recognise(label, speech)
        self._free_names()
        turns = (
            replace(t, speaker=self._name(t.speaker) or self._speaker(t.speaker))
            for t in self._memory.turns()
        )
        scores = best_scores(self._matches.values()) if self.pipeline.recognizer else None
        return Diarization(tuple(turns), "stream", self.seconds, scores=scores)

    def _name(self, label: str) -> str | None:
        return match.name if (match := self._matches.get(int(label))) else None

    def _speaker(self, label: str) -> str:
        """Numbered as they are first reported, since many labels never are."""
        return self._speakers.setdefault(label, f"speaker_{len(self._speakers) + 1}")

    def _recognise(self, label: int, speech: Array) -> None:
        if recognizer := self.pipeline.recognizer:
            self._scored[label] = recognizer.scored(self._memory.spectrogram, speech)
            self._matches = recognizer.matches(self._scored, self.pipeline.settings.threshold)

    def _free_names(self) -> None:
        """A label that a review has dropped must not keep its name from the speaker who it really was."""
        if recognizer := self.pipeline.recognizer:
            in_use = {int(turn.speaker) for turn in self._memory.turns()}
            self._scored = {label: scored for label, scored in self._scored.items() if label in in_use}
            self._matches = recognizer.matches(self._scored, self.pipeline.settings.threshold)

    def _count_and_name(self, labels: Array) -> None:
        """A name is sought at first, and each time that a speaker's speech doubles, until there is plenty."""
        for label, count in Counter(labels.tolist()).items():
            before = self._spoken[label]
            self._spoken[label] += count
            has_doubled = self._spoken[label].bit_length() > before.bit_length()
            if self.pipeline.recognizer and has_doubled and before < _NAMING_SPAN:
                ahead = self.front_end.speech_between(self._reported, self.front_end.clock)
                own = ahead[self._tracker.labels_at(ahead // BLOCK)[0] == label]
                speech = self._memory.reported == label
                speech[own - self._memory.forgotten] = True
                if speech.sum() >= _FIRST_NAMING:
                    self._recognise(label, speech)

    def report(self, blocks: Blocks) -> list[LiveTurn]:
        due = self.front_end.clock if self.front_end.exhausted else max(self.front_end.clock - _DELAY, 0)
        self._tracker.update(blocks, self._reported // BLOCK, due // BLOCK)
        frames, self._reported = self.front_end.speech_between(self._reported, due), due
        labels, confidences = self._tracker.labels_at(frames // BLOCK)
        if not labels.any():
            return []
        self._memory.note(frames, labels, confidences)
        self._count_and_name(labels)
        turns = []
        for turn in labelled_turns(frames, labels, confidences, FRAME_RATE, self._pause):
            speaker, name = self._speaker(turn.speaker), self._name(turn.speaker)
            goes_on = speaker == self._last.speaker and turn.start - self._last.end < self._pause
            start = self._last.end if goes_on else turn.start
            self._last = LiveTurn(start, turn.end, speaker, name, turn.confidence)
            turns.append(self._last)
        return turns


@compiling_at_once()  # Or a compile would come in the middle of a stream, and not while the server warms up.
def advance(streams: Sequence[Session]) -> list[list[LiveTurn]]:
    """Take one step with each of these streams, which are ready and share their prior and backend."""
    pipeline = streams[0].pipeline
    new_blocks = step_together(
        [stream.front_end for stream in streams], pipeline.prior, pipeline.settings.backend
    )
    return [stream.report(blocks) for stream, blocks in zip(streams, new_blocks, strict=True)]
