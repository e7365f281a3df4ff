"""The diarizer's accuracy on voices that nothing was fitted to, and on whose scores nothing was chosen.

python benchmarks/fresh_accuracy.py FOLDER

FOLDER is one that accuracy.py has filled with its default seed. That benchmark scores one third of the training voices,
and this one scores another. It trains a whole prior without them, just as the shipped one was trained.

Run it to report a finished design. To choose anything by its figures would spoil them.
"""

import argparse
from itertools import repeat
from pathlib import Path

import numpy as np
from accuracy_report import ACCURACY_HEADER, Score, accuracy_row
from conversations import SHARED, longest_files, sound_of, third_of, voice_of, write
from folds import load_prior, one_process_per_core
from mixtures import print_table

import diarizer
from diarizer.audio import sound_files
from diarizer.training.conversations import crowd, introductions, varied_conversations
from diarizer.training.labelled import references
from diarizer.training.prior import train_prior
from diarizer.transcripts.scoring import errors

KINDS = ("readers", "learners", "introductions", "crowds")


def is_fresh(voice):
    return third_of(voice, seed=1) == 1


def train_without_fresh_voices(sets, path):
    for name in ("background", "learners"):
        (path.parent / "training" / name).mkdir(parents=True, exist_ok=True)
        for file in sound_files(SHARED / "data" / name):
            link = path.parent / "training" / name / file.name
            if not is_fresh(voice_of(file)) and not link.exists():
                link.symlink_to(file)
    train_prior(
        path.parent / "training" / "background",
        SHARED / "data" / "nonspeech",
        credit="",
        announce=print,
        more_voices=path.parent / "training" / "learners",
        conversation_folders=[sets / kind for kind in ("calls", "oneside")],
        calibration_folders=[
            sets / kind for kind in ("ami", "voxconverse", "near", "far", "talks", "varied")
        ],
    ).save(path)


def make_conversations(out):
    rng = np.random.default_rng(0)
    others = [sound_of(path) for path in sound_files(SHARED / "data" / "nonspeech")[::2]]
    readers, learners = (
        {voice: sound_of(path) for voice, path in longest_files(name).items() if is_fresh(voice)}
        for name in ("background", "learners")
    )
    made = {
        "readers": varied_conversations(rng, readers, others, 100, 150),
        "learners": varied_conversations(rng, learners, others, 100, 400),
        "introductions": introductions(rng, readers, others, 50),
        "crowds": (
            crowd(rng, readers | learners, others, 40, place) for place in 2 * ("near", "near", "far")
        ),
    }
    for kind, conversations in made.items():
        for number, (sound, turns) in enumerate(conversations):
            write(out / kind, f"{kind}{number}", sound, turns)


def score(path, turns, prior_path):
    result = diarizer.diarize(path, prior=load_prior(prior_path))
    extra_speakers = len(result.speakers) - len({turn.speaker for turn in turns})
    return Score(errors(turns, result, collar=0.25, skip_overlap=True), errors(turns, result), extra_speakers)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    sets = parser.parse_args().folder.absolute()
    out, prior_path = sets / "fresh", sets / "fitted" / "fresh" / "prior.npz"
    if not out.exists():
        make_conversations(unfinished := sets / "fresh-unfinished")
        unfinished.rename(out)
    if not prior_path.exists():
        train_without_fresh_voices(sets, prior_path)

    rows = []
    with one_process_per_core() as pool:
        for kind in KINDS:
            turns = references(out / kind)
            scores = list(pool.map(score, turns, turns.values(), repeat(prior_path)))
            confusion = sum(each.fair.confusion for each in scores) / sum(each.fair.speech for each in scores)
            rows.append([f"`{kind}`", *accuracy_row(scores), f"{100 * confusion:.1f}"])
    print_table(["Set", *ACCURACY_HEADER, "Confusion"], rows)


if __name__ == "__main__":
    main()
