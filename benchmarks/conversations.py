"""The recordings on which accuracy.py measures: a folder for each kind, with a sound file and an RTTM file each.

The voices are dealt into two halves, and no conversation mixes them. Speakers' names are the same everywhere.
"""

import subprocess
import sys
import zlib
from collections import defaultdict
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile

from diarizer import Diarization
from diarizer.audio import RATE, read_audio, sound_files
from diarizer.training.conversations import crowd, introductions, simulate_conversation, varied_conversations
from diarizer.training.simulate import at_speed

SHARED = Path(__file__).parents[2] / "shared"
REPLAYED = ("near", "far", "talks")
# These hold voices of the training folders, so they need a voice space that was trained without those.
OF_TRAINING_VOICES = ("readers", "learners", "introductions", "crowds", "hours")
KINDS = (*REPLAYED, "real", "calls", "oneside", "varied", *OF_TRAINING_VOICES)


def voice_of(path):
    """Learners are numbered apart from the readers."""
    return ("L" if path.parent.name == "learners" else "") + path.stem.split("-")[0]


def third_of(voice, seed):
    return zlib.crc32(f"{voice} {seed}".encode()) % 3


def is_held_out(voice, seed):
    """A third of the training voices are."""
    return third_of(voice, seed) == 0


def sound_of(path):
    sound = np.concatenate(list(read_audio(path)))
    return sound / sound.std()


def longest_files(folder):
    """One for each voice, since another file is another day's recording."""
    files = defaultdict(list)
    for path in sound_files(SHARED / "data" / folder):
        files[voice_of(path)].append(path)
    return {voice: max(paths, key=lambda path: path.stat().st_size) for voice, paths in files.items()}


def half_of(folder, half, seed):
    files = longest_files(folder)
    voices = sorted(voice for voice in files if folder == "voices" or is_held_out(voice, seed))
    dealt = np.random.default_rng(seed).permutation(voices).tolist()[half::2]
    return {voice: sound_of(files[voice]) for voice in dealt}


def write(folder, name, sound, turns):
    folder.mkdir(parents=True, exist_ok=True)
    soundfile.write(folder / f"{name}.wav", sound, RATE)
    (folder / f"{name}.rttm").write_text(Diarization(tuple(turns), name, len(sound) / RATE).to_text())


def make_meetings(out, half, seed, kinds, *options):
    """Real turn-taking, by the tool that makes the replayed sets, from the voices of one half."""
    work, tool = out / f"half-{half}", SHARED / "tools" / "make_meetings.py"
    subprocess.run([sys.executable, tool, work, "--data", work, "--seed", str(seed), *options], check=True)
    for kind in kinds:
        (out / kind).mkdir(exist_ok=True)
        for path in list((work / kind).iterdir()):
            path.rename(out / kind / f"{half}-{path.name}")


def make_array(out, half, seed):
    make_meetings(out, half, seed, ["array"], "--array")


def replay(out, voices, half, seed):
    work = out / f"half-{half}"
    (work / "voices").mkdir(parents=True)
    (work / "turns").symlink_to(SHARED / "data" / "turns")
    for path in sound_files(SHARED / "data" / "voices"):
        if voice_of(path) in voices:
            (work / "voices" / path.name).symlink_to(path)
    make_meetings(out, half, seed, REPLAYED)


def make_half(out, half, seed):
    rng, others = np.random.default_rng([seed, half]), sound_files(SHARED / "data" / "nonspeech")
    others = [sound_of(path) for path in others[half::4]]
    long, readers, learners = (half_of(name, half, seed) for name in ("voices", "background", "learners"))
    replay(out, long, half, seed)

    def at_speeds(count, longest):
        """Twelve voices are few, so they also speak faster and slower."""
        for speed in (92, 100, 108):
            versions = {voice: at_speed(sound, speed) for voice, sound in long.items()}
            yield from varied_conversations(rng, versions, others, count, longest)

    everybody = long | readers | learners
    made = {
        "varied": chain(at_speeds(15, 120), at_speeds(15, 1200)),
        "readers": varied_conversations(rng, readers, others, 50, 150),
        "learners": varied_conversations(rng, learners, others, 50, 400),
        "crowds": (crowd(rng, everybody, others, 40, place) for place in ("near", "near", "far")),
        "hours": [
            simulate_conversation(
                rng, long | dict(list(learners.items())[:20]), others, 3600, "near", "dialogue"
            )
        ],
        "introductions": introductions(np.random.default_rng([seed, half, 1]), long | readers, others, 25),
    }
    for kind, conversations in made.items():
        for number, (sound, turns) in enumerate(conversations):
            write(out / kind, f"{half}-{kind}{number}", sound, turns)


def corpus_of(path):
    """Of a file in `real`. Its meetings and its talks are scored as one set, but fitted to as two kinds."""
    return "voxconverse" if path.name.startswith("vox_") else "ami"


def make_real(out):
    subprocess.run([sys.executable, SHARED / "tools" / "make_calls.py", out], check=True)
    for path in (SHARED / "data" / "real").iterdir():
        (out / corpus_of(path)).mkdir(exist_ok=True)
        (out / corpus_of(path) / path.name).symlink_to(path)
    (out / "real").symlink_to(SHARED / "data" / "real")
