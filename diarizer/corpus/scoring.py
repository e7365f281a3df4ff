"""Scoring files or folders of results against their references."""

from pathlib import Path

import numpy as np

from diarizer.result import Turn
from diarizer.transcripts.annotations import id_of, read_regions, read_rttm
from diarizer.transcripts.scoring import Errors, errors


def _recordings(path: Path) -> dict[str, list[Turn]]:
    files = (
        sorted(file for file in path.iterdir() if file.suffix.lower() == ".rttm") if path.is_dir() else [path]
    )
    if not files:
        raise ValueError(f"{path} holds no .rttm files")
    recordings: dict[str, list[Turn]] = {}
    for file in files:
        found = read_rttm(file)
        # In a folder a recording goes by its file's name, since tools disagree on the one inside.
        if path.is_dir() and len(found) < 2:
            found = {id_of(file.stem): next(iter(found.values()), [])}
        if twice := set(found) & set(recordings):
            raise ValueError(f"{path} has the recording {min(twice)} in two files")
        recordings |= found or {id_of(file.stem): []}
    return recordings


def _scored_regions(uem: Path, names: set[str]) -> dict[str, list[Turn]]:
    regions = read_regions(uem, names)
    if len(regions) == len(names) == 1 and not uem.is_dir():
        regions = dict(zip(names, regions.values(), strict=True))
    if unlisted := names - set(regions):
        raise ValueError(f"{uem} does not cover the recording {min(unlisted)}")
    return regions


def score_files(
    reference: Path, hypothesis: Path, collar: float, skip_overlap: bool, uem: Path | None
) -> tuple[dict[str, Errors], list[str]]:
    """The errors of each reference recording, and notes on those that lack a partner."""
    truth, found = _recordings(reference), _recordings(hypothesis)
    if len(truth) == len(found) == 1:
        found = dict(zip(truth, found.values(), strict=True))
    elif not set(truth) & set(found):
        raise ValueError(f"{reference} and {hypothesis} have no recording in common")
    regions = None if uem is None else _scored_regions(uem, set(truth))
    notes = [f"{name} has no hypothesis, so all its speech is missed" for name in truth if name not in found]
    notes += [f"{name} has no reference, and is not scored" for name in found if name not in truth]
    results = {}
    for name, turns in truth.items():
        scored = None if regions is None else [(region.start, region.end) for region in regions[name]]
        results[name] = errors(turns, found.get(name, []), collar, skip_overlap, scored)
        if turns and not results[name].speech:
            notes.append(f"none of the speech of {name} lies in the time that is scored")
    return results, notes


def table(results: dict[str, Errors]) -> str:
    """A line for each recording and one for all, in percent of the reference speech."""
    rows = [*results.items(), ("all", Errors(*np.sum(list(results.values()), axis=0)))]
    width = max(9, *(len(name) for name in results))
    lines = [f"{'recording':{width}}  speech_s     DER  missed  false_alarm  confusion"]
    for name, found in rows:
        rate, missed, false_alarm, confusion = found.percentages()
        lines.append(
            f"{name:{width}}{found.speech:10.1f}{rate:8.2f}{missed:8.2f}{false_alarm:13.2f}{confusion:11.2f}"
        )
    return "\n".join(lines)
