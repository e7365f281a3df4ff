"""The recordings in accuracy.py's folder, each with a prior that was fitted without any of its voices."""

import multiprocessing
import os
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from conversations import OF_TRAINING_VOICES

from diarizer.prior import Prior
from diarizer.training.labelled import read_conversations, references

REAL_KINDS, REAL_FOLDS = ("real", "calls", "oneside"), 5


class Recording(NamedTuple):
    kind: str
    path: Path
    turns: list
    fitted: Path  # The folder of what is cached.

    @property
    def voices(self):
        return {turn.speaker for turn in self.turns}

    @property
    def fold(self):
        if self.kind not in REAL_KINDS:
            return f"half-{self.path.name[0]}"
        # The sides of a call stay with it, and clips of one meeting mostly with each other.
        key = min(self.voices) if self.kind == "real" else "_".join(self.path.stem.split("_")[:2])
        return f"real-{zlib.crc32(key.encode()) % REAL_FOLDS}"

    @property
    def cache_file(self):
        return self.fitted / f"{self.kind}-{self.path.stem}.npz"

    def conversation(self):
        return next(read_conversations(self.kind, {self.path: self.turns}))


@cache
def load_prior(path):
    return Prior.load(path)


def prior_for(recording):
    prior = load_prior(recording.fitted / f"{recording.fold}.npz")
    if recording.kind in OF_TRAINING_VOICES:
        return replace(prior, voice=load_prior(recording.fitted / "held-out.npz").voice)
    return prior


def recordings_in(folder, kind):
    return [Recording(kind, *each, folder / "fitted") for each in references(folder / kind).items()]


def one_process_per_core():
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    return ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))
