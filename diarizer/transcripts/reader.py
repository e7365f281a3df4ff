"""Reading a transcript, whose format is told by its content."""

import json
import re

from diarizer.text import read_text
from diarizer.transcripts.lines import Line
from diarizer.transcripts.subtitles import subtitle_lines
from diarizer.transcripts.whisper import whisper_lines
from gmmspec.files import FilePath


def read_transcript(path: FilePath) -> list[Line]:
    text = read_text(path).strip()
    try:
        return whisper_lines(json.loads(text)) if re.match(r"\{|\[\s*[{\]]", text) else subtitle_lines(text)
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(
            f"cannot read the transcript {path}: it is not laid out as Whisper's JSON is"
        ) from error
    except ValueError as error:
        raise ValueError(f"cannot read the transcript {path}: {error}") from error
