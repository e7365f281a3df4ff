"""What `diarize` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, overload

from diarizer.transcripts import attribute, read_transcript
from diarizer.turns import Turn, Utterance, joined
from gmmspec.toolkit import FilePath, atomic_write


@dataclass(frozen=True)
class Diarization(Sequence[Turn]):
    """The turns of one recording, in order. In a notebook it draws itself."""

    turns: tuple[Turn, ...]
    name: str
    duration: float
    transcript: tuple[Utterance, ...] | None = None
    # The arguments of `read_audio` that give the sound again, for a report.
    sound: tuple[Any, ...] | None = field(default=None, repr=False, compare=False)

    @overload
    def __getitem__(self, index: int) -> Turn: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Turn]: ...
    def __getitem__(self, index: int | slice) -> Turn | Sequence[Turn]:
        return self.turns[index]

    def __len__(self) -> int:
        return len(self.turns)

    @property
    def speakers(self) -> list[str]:
        """In the order in which they first speak."""
        return list(self.speaking_time())

    def speaking_time(self) -> dict[str, float]:
        """Seconds for each speaker."""
        seconds: dict[str, float] = {}
        for turn in self.turns:
            seconds[turn.speaker] = round(seconds.get(turn.speaker, 0) + turn.end - turn.start, 3)
        return seconds

    def rename(self, names: Mapping[str, str]) -> "Diarization":
        """A copy with other names for some speakers. Giving two the same name joins them."""
        renamed = [replace(turn, speaker=names.get(turn.speaker, turn.speaker)) for turn in self.turns]
        turns = tuple(joined(renamed, pause=0))  # Nobody overlaps with themselves.
        said = self.transcript and tuple(
            replace(u, speaker=names.get(u.speaker, u.speaker)) for u in self.transcript
        )
        return replace(self, turns=turns, transcript=said)

    def with_transcript(self, path: FilePath) -> "Diarization":
        """A copy that knows who said what, from Whisper JSON, SRT or WebVTT."""
        return replace(self, transcript=attribute(read_transcript(path), self.turns))

    def to_text(self, format: str = "rttm") -> str:
        """As rttm, json, csv, srt, vtt, textgrid, audacity, text or html."""
        from diarizer.output.formats import render

        return render([self], format)

    def save(self, path: FilePath, format: str | None = None) -> None:
        """Write the result, by default in the format that the path's suffix names."""
        from diarizer.output.formats import format_of

        content = self.to_text(format or format_of(Path(path))).encode()
        with atomic_write(path) as file:
            file.write(content)

    def to_pandas(self) -> Any:
        """A data frame with a row for each turn. Needs pandas."""
        import pandas

        return pandas.DataFrame(map(vars, self.turns), columns=["start", "end", "speaker", "confidence"])

    def to_pyannote(self) -> Any:
        """A `pyannote.core.Annotation`. Needs pyannote.core."""
        from pyannote.core import Annotation, Segment

        annotation = Annotation(uri=self.name)
        for track, turn in enumerate(self.turns):
            annotation[Segment(turn.start, turn.end), track] = turn.speaker
        return annotation

    def _repr_svg_(self) -> str:
        from diarizer.output.pictures import timeline_svg

        return timeline_svg(self)
