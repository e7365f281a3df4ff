"""Strict and fair DER with each segmenter, as the rows of the table in docs/overlap.md.

python benchmarks/overlap.py FOLDER...      # NAME.wav or NAME.flac, beside NAME.rttm

A NAME.json beside a recording is the geometry of its microphone array.
"""

import sys
from pathlib import Path

import numpy as np

import diarizer
from diarizer.audio import sound_files
from diarizer.transcripts.annotations import read_rttm
from diarizer.transcripts.scoring import Errors, errors


def scores(folder, segmenter):
    """Strict and fair percentages over all the folder's speech: the rate, missed, false alarm, confusion."""
    strict, fair = [], []
    for path in sound_files(folder):
        (reference,) = read_rttm(path.with_suffix(".rttm")).values()
        geometry = path.with_suffix(".json")
        result = diarizer.diarize(path, segmenter=segmenter, array=geometry if geometry.exists() else None)
        strict.append(errors(reference, result))
        fair.append(errors(reference, result, collar=0.25, skip_overlap=True))
    return [Errors(*np.sum(each, axis=0)).percentages() for each in (strict, fair)]


def cell(percentages):
    return "{:.1f} ({:.1f} + {:.1f} + {:.1f})".format(*percentages)


print("| Set | Strict, `mixtures` | Strict, `neural` | Change | Fair, `mixtures` | Fair, `neural` |")
print("|---|---|---|---|---|---|")
for folder in map(Path, sys.argv[1:]):
    (strict, fair), (neural_strict, neural_fair) = scores(folder, "mixtures"), scores(folder, "neural")
    change = f"{neural_strict[0] / strict[0] - 1:+.0%}"
    cells = [cell(strict), cell(neural_strict), change, f"{fair[0]:.1f}", f"{neural_fair[0]:.1f}"]
    print(f"| `{folder.name}` |", " | ".join(cells), "|", flush=True)
