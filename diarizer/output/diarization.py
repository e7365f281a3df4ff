"""What `diarize` returns: a result, and the ways to load it, correct it and write it out."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import IO, Any, Self

from diarizer.audio.inputs import Given
from diarizer.channels.again import sound_of
from diarizer.editing import exclusive, merged, reassigned, renamed, with_utterance_reassigned, word_by_word
from diarizer.output.extraction import write_speakers
from diarizer.output.formats import format_of, render
from diarizer.output.pictures import timeline_svg
from diarizer.output.saved import read_results
from diarizer.output.statistics import SpeakerStatistics, statistics_of
from diarizer.output.tables import Rows, columns_of
from diarizer.prior import Prior, as_prior
from diarizer.recognition.embeddings import Embedding
from diarizer.recognition.results import embeddings_in
from diarizer.result import Result, Turn, Utterance, Word, warn
from diarizer.transcripts.annotations import id_of
from diarizer.transcripts.attribution import attribute
from diarizer.transcripts.lines import warn_if_past_the_end
from diarizer.transcripts.names import names_from_labels, with_unused_labels
from diarizer.transcripts.reader import lines_of
from gmmspec.files import FilePath, atomic_write


@dataclass(frozen=True)
class Diarization(Result):
    """The turns of one recording, in order. Its methods return changed copies. In a notebook it draws itself."""

    @classmethod
    def load_all(cls, path: FilePath) -> list[Self]:
        """Every recording in a file of our JSON or of RTTM."""
        return [cls(**vars(result)) for result in read_results(path)]

    @classmethod
    def load(cls, path: FilePath, name: str | None = None) -> Self:
        """From our JSON or from RTTM. `name` picks the recording, where the file holds several."""
        results = cls.load_all(path)
        chosen = [result for result in results if name is None or id_of(result.name) == id_of(name)]
        if len(chosen) != 1:
            some = ", ".join(result.name for result in results[:5]) + ", ..." * (len(results) > 5)
            advice = "name one of them" if name is None else f"{len(chosen) or 'none'} of them named {name}"
            raise ValueError(f"{path} holds {len(results)} recordings ({some}); {advice}")
        return chosen[0]

    def with_transcript(self, path: FilePath | Mapping[str, Any] | list[Any]) -> Self:
        """A copy that knows who said what, from a transcript's file, or from what a recognizer has returned."""
        lines = lines_of(path)
        warn_if_past_the_end(lines, self.duration, self.name)
        named = self.rename(names) if (names := names_from_labels(lines, self.turns)) else self
        return named.with_utterances(attribute(with_unused_labels(lines, named.speakers), named.turns))

    def with_utterances(self, utterances: Sequence[Utterance]) -> Self:
        """A copy with this transcript. If it is empty, the formats give the turns."""
        if self.turns and not utterances:
            warn(f"the transcript of {self.name} is empty, so the result has only the turns")
        return replace(self, transcript=tuple(utterances))

    def rename(self, names: Mapping[str, str]) -> Self:
        """Other names for some speakers. Giving two the same name joins them, and unknown speakers are ignored."""
        return renamed(self, names)

    def merge(self, speaker: str, *others: str, into: str | None = None) -> Self:
        """These speakers as one, by default under the name of the first."""
        return merged(self, [speaker, *others], speaker if into is None else into)

    def reassign(
        self, span: Turn | Utterance | Word | tuple[float, float], to: str, *, only: str | None = None
    ) -> Self:
        """Give some speech, with its words, to another speaker, who may be new.

        Args:
            span: A turn, an utterance, or a start and an end in seconds, as a word has them. Turns are cut at its edges.
            to: Who really spoke.
            only: With a start and an end, the one speaker whose speech moves. By default everybody's does.
        """
        if isinstance(span, Utterance):
            return with_utterance_reassigned(self, span, to)
        if isinstance(span, Turn):
            return reassigned(self, span.start, span.end, to, span.speaker)
        return reassigned(self, float(span[0]), float(span[1]), to, only)

    def without_overlap(self) -> Self:
        """One speaker at a time: whoever was speaking first keeps the floor. The transcript stays as it is."""
        return replace(self, turns=exclusive(self.turns))

    def by_word(self) -> Self:
        """Each word as an utterance of its own, so that every format with text gives the times of the words."""
        if not any(said.words for said in self.transcript or ()):
            warn(f"{self.name} has no times for single words")
        return replace(self, transcript=self.transcript and word_by_word(self.transcript))

    def to_text(self, format: str = "rttm") -> str:
        """In any format that `diarize --format` takes, such as rttm, json, csv, srt or html."""
        return render([self], format)

    def save(self, path: FilePath | IO[str] | IO[bytes], format: str | None = None) -> None:
        """Write the result to a path or an open file, by default in the format that its suffix names.

        An open file without a suffix gets RTTM.
        """
        if isinstance(path, str | PathLike):
            content = self.to_text(format or format_of(Path(path))).encode()
            with atomic_write(path) as file:
                file.write(content)
            return
        name = Path(str(getattr(path, "name", "")))
        text = self.to_text(format or (format_of(name) if name.suffix else "rttm"))
        is_text = isinstance(path, io.TextIOBase) or hasattr(path, "encoding")
        target: IO[Any] = path
        target.write(text if is_text else text.encode())

    def write_rttm(self, file: IO[str] | IO[bytes]) -> None:
        """As pyannote's method of this name."""
        self.save(file, "rttm")

    def extract(
        self,
        speaker: str,
        path: FilePath,
        recording: Given | None = None,
        *,
        sample_rate: float | None = None,
        keep_timing: bool = False,
        skip_overlap: bool = False,
    ) -> None:
        """Write one speaker's sound as WAV or FLAC, at the recording's own rate.

        Args:
            recording: As for `diarize`. It is needed if the result was loaded, or made from a file object.
            sample_rate: Of an array of samples.
            keep_timing: Put silence where the speaker does not talk, in place of cutting that out.
            skip_overlap: Leave out where somebody else talks on the same channel.
        """
        with sound_of(self, recording, sample_rate) as (result, given):
            write_speakers(result, given, {speaker: Path(path)}, keep_timing, skip_overlap)

    def embeddings(
        self,
        recording: Given | None = None,
        *,
        sample_rate: float | None = None,
        prior: FilePath | Prior | None = None,
    ) -> dict[str, Embedding]:
        """Each speaker's voice, for `diarizer.compare`. The sound is read again.

        Args:
            recording: As for `extract`.
            sample_rate: Of an array of samples.
            prior: A file that `diarize train` wrote.
        """
        return embeddings_in(self, self.speakers, recording, sample_rate, as_prior(prior))

    def statistics(self) -> list[SpeakerStatistics]:
        """The rows of `diarize stats`: one for each speaker."""
        return statistics_of(self)

    def to_pandas(self, rows: Rows = "turns") -> Any:
        """A data frame with a row for each turn, utterance or word. It has their text, if that is known. Needs pandas."""
        import pandas

        return pandas.DataFrame(columns_of(self, rows))

    def to_pyannote(self) -> Any:
        """A `pyannote.core.Annotation`. Needs pyannote.core."""
        from pyannote.core import Annotation, Segment

        annotation = Annotation(uri=self.name)
        for track, turn in enumerate(self.turns):
            annotation[Segment(turn.start, turn.end), track] = turn.speaker
        return annotation

    def _repr_svg_(self) -> str:
        return timeline_svg(self)
