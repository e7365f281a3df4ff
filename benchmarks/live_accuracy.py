"""Fair DER of the live turns, the final answer, and the offline diarizer, and the CPU time of streams.

python benchmarks/live_accuracy.py FOLDER...      # NAME.wav or NAME.flac, beside NAME.rttm
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import diarizer
from diarizer.audio import read_audio, sound_files

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scoring import fair_der, fair_metric, read_reference

for folder in map(Path, sys.argv[1:]):
    metrics, extra_labels = {name: fair_metric() for name in ("live", "final", "offline")}, []
    cpu_seconds = minutes = 0.0
    for path in sound_files(folder):
        stream, reference, chunks = diarizer.Stream(), read_reference(path), list(read_audio(path))
        started = time.process_time()
        live = [turn for chunk in chunks for turn in stream.feed(chunk)] + stream.flush()
        final = stream.finish()
        cpu_seconds += time.process_time() - started
        minutes += final.duration / 60
        results = (replace(final, turns=tuple(live)), final, diarizer.diarize(path))
        for metric, result in zip(metrics.values(), results, strict=True):
            fair_der(reference, result, metric)
        extra_labels.append(len({turn.speaker for turn in live}) - len(reference.labels()))
    rates = (f"{name} {100 * abs(metric):.1f}" for name, metric in metrics.items())
    extra = f"extra live labels {sum(extra_labels) / len(extra_labels):.1f}"
    print(folder, *rates, extra, f"CPU seconds a minute {cpu_seconds / minutes:.2f}", sep="  ", flush=True)
