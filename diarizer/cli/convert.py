"""`diarize convert`: a saved result in other formats, and with other names."""

from collections.abc import Sequence
from pathlib import Path

from diarizer.audio.inputs import opened
from diarizer.channels.again import with_sound
from diarizer.cli.common import ByWord, Formats, Outputs, exit_if_failed
from diarizer.corpus.destination import Destinations
from diarizer.corpus.results import load_results
from diarizer.editing import speakers_in
from diarizer.output.console import note
from diarizer.output.diarization import Diarization


def _new_names(renames: Sequence[str], results: Sequence[Diarization]) -> dict[str, str]:
    known = dict.fromkeys(speaker for result in results for speaker in speakers_in(result))
    names: dict[str, str] = {}
    for rename in renames:
        old, _, new = (part.strip() for part in rename.partition("="))
        if not (old and new):
            raise ValueError(f"give a rename as OLD=NEW, such as speaker_1=Ann; got {rename!r}")
        if old not in known:
            raise ValueError(
                f"there is no speaker {old!r}; there are {', '.join(list(known)[:20]) or 'none'}"
            )
        if names.setdefault(old, new) != new:
            raise ValueError(f"{old} cannot be both {names[old]} and {new}")
    return names


def convert(
    *files: str,
    output: Outputs = None,
    format: Formats = None,
    rename: list[str] | None = None,
    transcript: Path | None = None,
    words: ByWord = False,
    sound: list[Path] | None = None,
) -> None:
    """Write saved results in other formats, without diarizing again.

    Parameters
    ----------
    files
        Results as our JSON or as RTTM, or folders of them.
    rename
        As OLD=NEW, and once for each speaker. Two who get the same name are merged.
    transcript
        Subtitles or a recognizer's output, to get who said what.
    sound
        The recording, for a report to play and for an ELAN file to link to. For tracks, give it for each.
    """
    if not files:
        raise ValueError("give a result, as in `diarize convert talk.json -o talk.srt`; see --help")
    results, paths, failures = load_results(files)
    if (transcript or sound) and len(results) > 1:
        raise ValueError("--transcript and --sound belong to one recording, but there are several")
    names = _new_names(rename or [], results) if results else {}
    has_words = bool(transcript) or any(result.transcript for result in results)
    several = len(files) > 1 or Path(files[0]).is_dir() or len(results) > 1
    inputs = {path for path in (*paths, transcript, *(sound or ())) if path}
    destinations = Destinations(output, format, "text" if has_words else "rttm", several, inputs)
    if results and not sound and "html" in destinations.formats:
        note("the report has no sound; give the recording with --sound")

    for result in results:
        result = result.rename(names) if names else result
        result = result.with_transcript(transcript) if transcript else result
        if sound:
            with opened(sound if len(sound) > 1 else sound[0]) as given:
                result = with_sound(result, given)
        destinations.add(result.by_word() if words else result)
    destinations.finish()
    exit_if_failed(failures, len(paths))
