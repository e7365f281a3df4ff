"""What `diarize` returns: a result, and the ways to write it out."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from diarizer.output.formats import format_of, render
from diarizer.output.pictures import timeline_svg
from diarizer.result import Result
from diarizer.transcripts.attribution import attribute
from diarizer.transcripts.lines import Line
from diarizer.transcripts.reader import read_transcript
from gmmspec.files import FilePath, atomic_write


@dataclass(frozen=True)
class Diarization(Result):
    """The turns of one recording, in order. In a notebook it draws itself."""

    def with_transcript(self, path: FilePath | list[Line]) -> Self:
        """A copy that knows who said what, from Whisper JSON, SRT or WebVTT, or from lines that were read before."""
        lines = path if isinstance(path, list) else read_transcript(path)
        return replace(self, transcript=attribute(lines, self.turns))

    def to_text(self, format: str = "rttm") -> str:
        """In any format that `diarize --format` takes, such as rttm, json, csv, srt or html."""
        return render([self], format)

    def save(self, path: FilePath, format: str | None = None) -> None:
        """Write the result, by default in the format that the path's suffix names."""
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
        return timeline_svg(self)
