"""Recordings in which it is known who spoke when, as the rules are fitted to them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from diarizer.audio import read_audio, sound_files
from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.features.embedding import BLOCK, Blocks, VoiceSpace
from diarizer.result import Turn
from diarizer.transcripts.annotations import id_of, read_rttm
from gmmspec import Array


class Conversation(NamedTuple):
    kind: str  # Those of one folder are of one kind.
    spectrogram: Spectrogram
    turns: Sequence[Turn]


class Labelled(NamedTuple):
    """A conversation's embeddings, and who really speaks in each."""

    kind: str
    blocks: Blocks
    spread: Array  # Of the voice space that they lie in.
    truth: Array  # (blocks, speakers): the frames in which that speaker alone is heard.

    def right_frames(self, labels: Array) -> Array:
        """For each block, how many of those frames its label gets right, under the best pairing of speakers."""
        together = np.zeros((labels.max() + 1, self.truth.shape[1]))
        np.add.at(together, labels, self.truth)
        paired = np.zeros(together.shape)
        paired[linear_sum_assignment(together, maximize=True)] = 1
        return np.asarray(np.vecdot(self.truth, paired[labels]))


def references(folder: Path) -> dict[Path, list[Turn]]:
    """The turns of each recording in a folder, from the RTTM file of the same name beside it."""
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    rttm_files = {path.with_suffix(""): path for path in folder.rglob("*") if path.suffix.lower() == ".rttm"}
    found = {}
    for path in sound_files(folder):
        if not (rttm := rttm_files.get(path.with_suffix(""))):
            raise ValueError(f"{path} has no {path.stem}.rttm beside it, to say who speaks when")
        recordings, name = read_rttm(rttm), id_of(path.stem)
        if len(recordings) > 1 and name not in recordings:
            raise ValueError(f"{rttm} describes several recordings, and none is called {name}")
        found[path] = recordings.get(name) or next(iter(recordings.values()), [])
    if not found:
        raise ValueError(f"{folder} holds no sound files")
    return found


def read_conversations(kind: str, turns_by_file: dict[Path, list[Turn]]) -> Iterator[Conversation]:
    for path, turns in turns_by_file.items():
        spectrogram = Spectrogram(read_audio(path))
        if (last := max((turn.start for turn in turns), default=0)) > len(spectrogram) / FRAME_RATE + 1:
            raise ValueError(
                f"{path} ends at {len(spectrogram) / FRAME_RATE:.0f} s, but has a turn at {last:.0f} s"
            )
        yield Conversation(kind, spectrogram, turns)


def labelled(conversation: Conversation, speech: Array, voice: VoiceSpace) -> Labelled | None:
    """Given a flag for each frame in which the detector hears speech. None if it hears nobody who is labelled."""
    kind, spectrogram, turns = conversation
    if not speech.any():
        return None
    blocks, speech = voice.embed(spectrogram, speech), np.pad(speech, (0, -len(speech) % BLOCK))
    numbers = {name: number for number, name in enumerate(dict.fromkeys(turn.speaker for turn in turns))}
    speaking = np.zeros((len(speech), len(numbers)), bool)
    for turn in turns:
        speaking[round(turn.start * FRAME_RATE) : round(turn.end * FRAME_RATE), numbers[turn.speaker]] = True
    speaking &= (speech & (speaking.sum(axis=1) == 1))[:, None]
    truth = speaking.reshape(len(speech) // BLOCK, BLOCK, len(numbers)).sum(axis=1)[blocks.positions]
    return Labelled(kind, blocks, voice.spread.astype(np.float32), truth) if truth.any() else None


def weights_by_kind(kinds: Sequence[str]) -> Array:
    """One for each conversation, with a mean of 1. A kind that has many weighs only a little more than one with few."""
    counts = Counter(kinds)
    weights = np.array([counts[kind] ** -0.75 for kind in kinds])
    return np.asarray(weights / weights.mean())
