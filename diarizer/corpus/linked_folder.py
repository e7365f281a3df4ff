"""Linking in a folder that takes more recordings later.

It has a file for each recording, with its result and its speakers' statistics, and one file of all the labels.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from diarizer.output.diarization import Diarization
from diarizer.output.document import as_document, from_document
from diarizer.prior import Prior, required_match_rule
from diarizer.recognition.embeddings import embed
from diarizer.recognition.linking import Person, as_one, labels_of, one_speaker, people_among
from diarizer.recognition.statistics import Backgrounds, Statistics
from diarizer.text import as_compared, free_name
from gmmspec import Array
from gmmspec.files import load_arrays, save_arrays

_RECORDING_FORMAT, _LABELS_FORMAT, _VERSION = "gmmspec linked recording", "gmmspec linked people", 1
_SAMPLED_PARTS, _PART_BYTES = 32, 2**14
_EMBEDDED_AT_ONCE = 32  # Recordings.


def key_of(path: Path) -> str:
    """A recording is known by its content, whatever it is called. Samples of that spare reading a corpus at each run."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for part in range(_SAMPLED_PARTS):
            file.seek(size * part // _SAMPLED_PARTS)
            digest.update(file.read(_PART_BYTES))
    return digest.hexdigest()[:24]


def _result_in(stored: Mapping[str, Array]) -> Diarization:
    return Diarization(**vars(from_document(json.loads(stored["result"].item()))))


class Entry(NamedTuple):
    """A recording that has been linked."""

    name: str  # No other has it.
    # For each of its speakers.
    labels: dict[str, str]
    talk_times: dict[str, float]


class LinkedFolder:
    """Its recordings go by the keys that `key_of` gives."""

    def __init__(self, folder: Path, prior: Prior) -> None:
        self._folder, self._rule, self._backgrounds = folder, required_match_rule(prior), Backgrounds(prior)
        self.entries: dict[str, Entry] = {}
        self._taken = 0  # The numbers that labels have been given. None is ever used again.
        if (path := folder / "labels.npz").exists():
            self._load_labels(path)
        self._prior = prior.digest
        folder.mkdir(parents=True, exist_ok=True)

    def _load_labels(self, path: Path) -> None:
        remedy = "delete it, move the results away, and link all the recordings again"
        with self._arrays_of(path, _LABELS_FORMAT, {"recordings", "taken"}, remedy) as stored:
            for key, (name, labels, talk_times) in dict(json.loads(stored["recordings"].item())).items():
                if self.holds(key):
                    times = {speaker: float(talk_times[speaker]) for speaker in dict(labels)}
                    self.entries[key] = Entry(str(name), dict(labels), times)
            self._taken = int(stored["taken"])

    @contextmanager
    def _arrays_of(
        self, path: Path, kind: str, required: set[str], remedy: str, *, only_required: bool = False
    ) -> Iterator[dict[str, Array]]:
        """Those of one of the folder's files. Whatever the block cannot make sense of counts as damage."""
        try:
            stored = load_arrays(path, kind, _VERSION, {"prior", *required}, only_required=only_required)
        except ValueError as error:
            raise ValueError(f"{error}. If it is damaged, {remedy}") from None
        if not self._backgrounds.fit(stored):
            raise ValueError(f"{self._folder} was made under another prior; give that prior, or a new folder")
        try:
            yield stored
        except (KeyError, TypeError, ValueError):
            raise ValueError(f"{path} is damaged; {remedy}") from None

    def file_of(self, key: str) -> Path:
        return self._folder / f"{key}.speakers"

    def holds(self, key: str) -> bool:
        return self.file_of(key).exists()

    def add(self, key: str, result: Diarization, statistics: Sequence[Statistics]) -> None:
        """`statistics` are those of its speakers, in their order."""
        arrays: dict[str, object] = {"result": json.dumps(as_document(result)).encode(), "prior": self._prior}
        for number, own in enumerate(statistics):
            arrays |= self._backgrounds.arrays_of(own, f"{number}.")
        save_arrays(self.file_of(key), _RECORDING_FORMAT, _VERSION, arrays)

    def _opened(self, key: str, *, only_result: bool) -> AbstractContextManager[dict[str, Array]]:
        """The arrays of a recording's file. Its statistics take most of a linking's time, so they can be left out."""
        if key in self.entries:
            remedy = f"delete it and any result of {self.entries[key].name}, and link that recording again"
        else:
            remedy = "delete it, and give the same recordings again"
        return self._arrays_of(
            self.file_of(key), _RECORDING_FORMAT, {"result"}, remedy, only_required=only_result
        )

    def _unlinked_result(self, key: str) -> Diarization:
        with self._opened(key, only_result=True) as stored:
            return _result_in(stored)

    def _statistics(self, key: str) -> dict[str, Statistics]:
        """For each of its speakers."""
        with self._opened(key, only_result=False) as stored:
            speakers = enumerate(_result_in(stored).speakers)
            return {name: self._backgrounds.statistics_in(stored, f"{number}.") for number, name in speakers}

    def result(self, key: str) -> Diarization:
        """That of a recording that has been linked, with its labels."""
        name, labels, _ = self.entries[key]
        return replace(self._unlinked_result(key).rename(labels), name=name)

    def _speakers(self, keys: Sequence[str]) -> Iterator[Person]:
        for first in range(0, len(keys), _EMBEDDED_AT_ONCE):
            heard = {
                (key, speaker): statistics
                for key in keys[first : first + _EMBEDDED_AT_ONCE]
                for speaker, statistics in self._statistics(key).items()
            }
            for (key, speaker), embedding in zip(heard, embed(list(heard.values()), self._rule), strict=True):
                label = self.entries[key].labels.get(speaker) if key in self.entries else None
                yield one_speaker(key, speaker, embedding, label)

    def _known_people(self) -> Iterator[Person]:
        """Each comes once its last recording has been read, so that few are held at a time."""
        left = Counter(label for entry in self.entries.values() for label in entry.labels.values())
        begun: dict[str, Person] = {}
        for speaker in self._speakers(list(self.entries)):
            label = str(speaker.label)
            begun[label] = as_one([begun[label], speaker]) if label in begun else speaker
            left[label] -= 1
            if not left[label]:
                yield begun.pop(label)

    def free_names(self, names: Mapping[str, str]) -> dict[str, str]:
        """Recorders start their numbers anew, so a later recording can have the name of an earlier one."""
        free, taken = {}, {as_compared(entry.name) for entry in self.entries.values()}
        for key, name in names.items():
            free[key] = free_name(name, taken, as_compared)
            taken.add(as_compared(free[key]))
        return free

    def link(self, names: Mapping[str, str], threshold: float | None) -> None:
        """Label the recordings with these keys, which have been added. Those that have labels keep them."""
        if not (new := [key for key in names if key not in self.entries]):
            return
        talk_times = {key: self._unlinked_result(key).speaking_time() for key in new}
        order = [(key, speaker) for key in new for speaker in talk_times[key]]
        speakers = len(order) + sum(len(each.labels) for each in self.entries.values())
        people = people_among(self._known_people(), self._speakers(new), speakers, self._rule, threshold)

        labels = labels_of(people, order, self._taken)
        self._taken += sum(person.label is None for person in people)
        for key, name in self.free_names({key: names[key] for key in new}).items():
            own = {speaker: labels[key, speaker] for speaker in talk_times[key]}
            self.entries[key] = Entry(name, own, talk_times[key])
        arrays = {"recordings": json.dumps(self.entries).encode(), "taken": self._taken, "prior": self._prior}
        save_arrays(self._folder / "labels.npz", _LABELS_FORMAT, _VERSION, arrays)
