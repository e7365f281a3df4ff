"""Fair DER of the live turns, the final answer, and the offline diarizer, and the CPU time of streams.

python benchmarks/live_accuracy.py FOLDER SET...

FOLDER is one that accuracy.py has filled. Each recording gets the prior that was fitted without its voices.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from accuracy_report import total
from folds import one_process_per_core, prior_for, recordings_in
from mixtures import print_table

import diarizer
from diarizer.audio import read_audio
from diarizer.transcripts.scoring import errors


def measure(recording):
    """The three kinds of errors, the live labels beyond the true speakers, CPU seconds, and minutes of sound."""
    prior = prior_for(recording)
    stream, chunks = diarizer.Stream(prior=prior), list(read_audio(recording.path))
    started = time.process_time()
    live = [turn for chunk in chunks for turn in stream.feed(chunk)] + stream.flush()
    final = stream.finish()
    cpu_seconds = time.process_time() - started
    results = (live, final, diarizer.diarize(recording.path, prior=prior))
    fair = [errors(recording.turns, turns, collar=0.25, skip_overlap=True) for turns in results]
    extra_labels = len({turn.speaker for turn in live}) - len(recording.voices)
    return *fair, extra_labels, cpu_seconds, final.duration / 60


def row(measures):
    *three, extra_labels, cpu_seconds, minutes = zip(*measures, strict=True)
    rates = [f"{total(each).percentages()[0]:.1f}" for each in three]
    return [*rates, f"{np.mean(extra_labels):+.1f}", f"{sum(cpu_seconds) / sum(minutes):.2f}"]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="+")
    arguments = parser.parse_args()
    with one_process_per_core() as pool:
        rows = [
            [f"`{kind}`", *row(pool.map(measure, recordings_in(arguments.folder, kind)))]
            for kind in arguments.sets
        ]
    print_table(["Set", "Live", "Final", "Offline", "Extra live labels", "CPU seconds a minute"], rows)


if __name__ == "__main__":
    main()
