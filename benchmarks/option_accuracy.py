"""The diarizer's accuracy with and without one of its options.

python benchmarks/option_accuracy.py FOLDER paper SET...
python benchmarks/option_accuracy.py FOLDER neural SET...
python benchmarks/option_accuracy.py FOLDER array array      # it first makes that set, of 7 GB

FOLDER is one that accuracy.py has filled. Each recording gets the prior that was fitted without its voices.
"""

import argparse
from itertools import repeat
from pathlib import Path

import numpy as np
from accuracy_report import total
from conversations import make_array
from folds import one_process_per_core, prior_for, recordings_in
from mixtures import print_table

import diarizer
from diarizer.transcripts.scoring import errors

COMPARISONS = {
    "paper": ("bayes", "paper"),
    "neural": ("mixtures", "neural"),
    "array": ("first channel", "no geometry", "geometry"),
}


def measure(recording, choice):
    """The fair and the strict errors, and whether the number of speakers is right."""
    options = {
        "paper": {"method": "paper"},
        "neural": {"segmenter": "neural"},
        "first channel": {"channel": 1},
        "geometry": {"array": recording.path.with_suffix(".json")},
    }
    result = diarizer.diarize(recording.path, prior=prior_for(recording), **options.get(choice, {}))
    fair = errors(recording.turns, result, collar=0.25, skip_overlap=True)
    return fair, errors(recording.turns, result), len(result.speakers) == len(recording.voices)


def row(measures):
    fair, strict, is_count_right = zip(*measures, strict=True)
    rates = (total(fair).percentages()[0], *total(strict).percentages())
    return [*(f"{rate:.1f}" for rate in rates), f"{np.mean(is_count_right):.0%}"]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("option", choices=COMPARISONS)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--seed", type=int, default=1, help="the one that the folder was made with")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    with one_process_per_core() as pool:
        if "array" in arguments.sets and not (folder / "array").exists():
            list(pool.map(make_array, repeat(folder), (0, 1), repeat(arguments.seed)))
        rows = [
            [f"`{kind}`", choice, *row(pool.map(measure, recordings_in(folder, kind), repeat(choice)))]
            for kind in arguments.sets
            for choice in COMPARISONS[arguments.option]
        ]
    print_table(
        ["Set", "With", "Fair DER", "Strict DER", "Missed", "False alarm", "Confusion", "Count right"], rows
    )


if __name__ == "__main__":
    main()
