"""Stereo calls with their channels apart and mixed, with bleed or echo added, and made into ordinary stereo.

python benchmarks/channels.py FOLDER

FOLDER is one that accuracy.py and fresh_accuracy.py have filled. Each call gets a prior that was fitted without its voices.
The limits of isolation were chosen with the real calls in view, so their turns are also replayed with fresh voices.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from accuracy_report import total
from conversations import SHARED, longest_files, sound_of
from folds import load_prior, one_process_per_core, prior_for, recordings_in
from fresh_accuracy import is_fresh
from mixtures import print_table

import diarizer
from diarizer.audio import RATE, read_channels
from diarizer.training import simulate
from diarizer.training.channels import telephone
from diarizer.transcripts.scoring import errors

CASTS = 3  # Each call is replayed so often.

# How much of the other side each channel gets, in decibels and how many seconds late, and the setting `channels`.
CONDITIONS = {
    "As recorded": (-np.inf, 0, None),
    "Bleed at -25 dB": (-25, 0.003, None),
    "Bleed at -15 dB": (-15, 0.003, None),
    "Echo at -15 dB, 0.3 s late": (-15, 0.3, None),
    "Ordinary stereo, -6 dB": (-6, 0, None),
    "`--channels mixed`": (-np.inf, 0, "mixed"),
}


def real_call(recording):
    path = SHARED / "data" / "calls" / f"{recording.path.stem}.flac"
    return np.concatenate(list(read_channels(path))), prior_for(recording)


def replayed_call(cast, recording):
    """Each side has a voice, a level, a noise and a telephone line of its own."""
    rng, sides = np.random.default_rng([cast, *recording.path.stem.encode()]), []
    files = longest_files("background") | longest_files("learners")
    voices = rng.choice([voice for voice in files if is_fresh(voice)], 2, replace=False)
    for speaker, voice in zip(sorted(recording.voices), voices, strict=True):
        supply = simulate.without_long_pauses(sound_of(files[voice]), 0.3)
        is_speaking = np.zeros(round((max(turn.end for turn in recording.turns) + 1) * RATE), bool)
        for turn in recording.turns:
            is_speaking[round(turn.start * RATE) : round(turn.end * RATE)] |= turn.speaker == speaker
        side = simulate.steady_noise(rng, len(is_speaking)) * 10 ** (-rng.uniform(25, 50) / 20)
        side[is_speaking] += np.resize(supply / supply.std(), is_speaking.sum())
        sides.append(0.03 * 10 ** (rng.uniform(-6, 6) / 20) * telephone(rng, side))
    return np.column_stack(sides), load_prior(recording.fitted / "fresh" / "prior.npz")


def measure(decibels, delay, channels, make, recording):
    sound, prior = make(recording)
    sound += 10 ** (decibels / 20) * np.roll(sound[:, ::-1], round(delay * RATE), axis=0)
    result = diarizer.diarize(sound, sample_rate=RATE, prior=prior, channels=channels)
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
    kinds = {"real": [real_call], "replayed": [partial(replayed_call, cast) for cast in range(CASTS)]}
    with one_process_per_core() as pool:
        for kind, makers in kinds.items():
            jobs = list(zip(*product(makers, calls), strict=True))
            rows = [[name, *row(pool.map(partial(measure, *how), *jobs))] for name, how in CONDITIONS.items()]
            header = ["Taken apart", "With two speakers", "Confusion", "Fair DER", "Strict DER"]
            print_table([f"{len(makers) * len(calls)} {kind} calls", *header], rows)


if __name__ == "__main__":
    main()
