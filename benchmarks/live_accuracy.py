"""Fair DER of the live turns, the final answer, and the offline diarizer.

python benchmarks/live_accuracy.py FOLDER...      # NAME.wav or NAME.flac, beside NAME.rttm
"""

import sys
from dataclasses import replace
from pathlib import Path

import diarizer
from diarizer.audio import read_audio, sound_files

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scoring import fair_der, fair_metric, read_reference

for folder in map(Path, sys.argv[1:]):
    metrics, extra_labels = {name: fair_metric() for name in ("live", "final", "offline")}, []
    for path in sound_files(folder):
        stream, reference = diarizer.Stream(), read_reference(path)
        live = [turn for chunk in read_audio(path) for turn in stream.feed(chunk)] + stream.flush()
        results = (replace(stream.finish(), turns=tuple(live)), stream.finish(), diarizer.diarize(path))
        for metric, result in zip(metrics.values(), results, strict=True):
            fair_der(reference, result, metric)
        extra_labels.append(len({turn.speaker for turn in live}) - len(reference.labels()))
    rates = (f"{name} {100 * abs(metric):.1f}" for name, metric in metrics.items())
    print(
        folder, *rates, f"extra live labels {sum(extra_labels) / len(extra_labels):.1f}", sep="  ", flush=True
    )
