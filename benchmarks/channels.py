"""Stereo calls with their channels apart and mixed, with bleed or echo added, and made into ordinary stereo.

python benchmarks/channels.py FOLDER

FOLDER is one that accuracy.py has filled. Each call gets the prior that was fitted without its voices.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from accuracy_report import total
from conversations import SHARED
from folds import one_process_per_core, prior_for, recordings_in
from mixtures import print_table

import diarizer
from diarizer.audio import RATE, read_channels
from diarizer.transcripts.scoring import errors

# How much of the other side each channel gets, in decibels and how many seconds late, and the setting `channels`.
CONDITIONS = {
    "As recorded": (-np.inf, 0, None),
    "Bleed at -25 dB": (-25, 0.003, None),
    "Bleed at -15 dB": (-15, 0.003, None),
    "Echo at -15 dB, 0.3 s late": (-15, 0.3, None),
    "Ordinary stereo, -6 dB": (-6, 0, None),
    "`--channels mixed`": (-np.inf, 0, "mixed"),
}


def measure(decibels, delay, channels, recording):
    sound = np.concatenate(list(read_channels(SHARED / "data" / "calls" / f"{recording.path.stem}.flac")))
    sound += 10 ** (decibels / 20) * np.roll(sound[:, ::-1], round(delay * RATE), axis=0)
    result = diarizer.diarize(sound, sample_rate=RATE, prior=prior_for(recording), channels=channels)
    fair, strict = errors(recording.turns, result, 0.25, skip_overlap=True), errors(recording.turns, result)
    return fair, strict, result.channels is not None, len(result.speakers) == 2


def row(measures):
    fair, strict, is_apart, has_two = zip(*measures, strict=True)
    (fair_rate, _, _, confusion), strict_rate = total(fair).percentages(), total(strict).percentages()[0]
    return [
        str(sum(is_apart)),
        str(sum(has_two)),
        *(f"{each:.1f}" for each in (confusion, fair_rate, strict_rate)),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    calls = recordings_in(parser.parse_args().folder, "calls")
    with one_process_per_core() as pool:
        rows = [[name, *row(pool.map(partial(measure, *how), calls))] for name, how in CONDITIONS.items()]
    print_table(["", "Calls taken apart", "With two speakers", "Confusion", "Fair DER", "Strict DER"], rows)


if __name__ == "__main__":
    main()
