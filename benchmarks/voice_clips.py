"""The clips that known_voices.py enrols and tests. Its telephone and its rooms are not those of the training."""

from collections import defaultdict
from functools import cache

import numpy as np
import pyroomacoustics
import soundfile
from conversations import SHARED
from scipy import signal

from diarizer import Turn
from diarizer.audio import RATE, read_audio
from diarizer.features import Spectrogram
from diarizer.recognition.statistics import statistics_of
from diarizer.segmentation.speech import find_speech
from diarizer.training.clips import Clip

DATA = SHARED / "data"
TESTS_PER_CHAPTER, ROOMS = 12, 8


def sound_of(path):
    return np.concatenate(list(read_audio(path)))


def clip(person, recording, sound, prior):
    """If no speech is found in it, it is used whole, as in --closed-set."""
    speech = find_speech(spectrogram := Spectrogram([sound]), prior)
    return Clip(
        person, recording, statistics_of(spectrogram, speech | ~speech.any(), prior.match_rule.backgrounds)
    )


def on_the_telephone(sound):
    """300 to 3400 Hz, in 8 bits of mu-law."""
    band = signal.butter(6, [300, 3400], "bandpass", fs=8000, output="sos")
    narrow = signal.sosfilt(band, signal.resample_poly(sound, 1, 2))
    steps = np.rint(np.log1p(255 * 0.7 * np.abs(narrow) / np.abs(narrow).max()) / np.log(256) * 127) / 127
    return signal.resample_poly(np.sign(narrow) * (256**steps - 1) / 255, 2, 1)


def with_hiss(sound):
    """White, and 45 dB down."""
    return sound + sound.std() * 10 ** (-45 / 20) * np.random.default_rng(0).standard_normal(len(sound))


# The training has channels like the first three, and none like the last.
POOR_CHANNELS = {
    "telephone with hiss": lambda sound: with_hiss(on_the_telephone(sound)),
    "11,025 Hz": lambda sound: signal.resample_poly(signal.resample_poly(sound, 441, 640), 640, 441),
    "overdriven": lambda sound: sound.clip(-1.2 * sound.std(), 1.2 * sound.std()),
    "no bass": lambda sound: signal.sosfilt(signal.butter(6, 400, "high", fs=RATE, output="sos"), sound),
}


def room_response(rng):
    """A table microphone 1.5 m from the speaker, with a reverberation time of 0.45 s."""
    size, angle = rng.uniform([5, 4, 2.6], [8, 6, 3.2]), rng.uniform(0, 2 * np.pi)
    absorption, order = pyroomacoustics.inverse_sabine(0.45, size)
    room = pyroomacoustics.ShoeBox(
        size, RATE, materials=pyroomacoustics.Material(absorption), max_order=min(order, 30)
    )
    microphone = size * [0.5, 0.5, 0] + [0.1, 0.2, 0.8]
    room.add_source(microphone + np.array([1.5 * np.cos(angle), 1.5 * np.sin(angle), 0.4])).add_microphone(
        microphone
    )
    room.compute_rir()
    return room.rir[0][0]


def from_afar(sound, response, rng):
    """With noise 15 dB down."""
    heard = signal.oaconvolve(sound, response)[: len(sound)]
    noise = signal.lfilter([1], [1, -0.9], rng.standard_normal(len(sound)))
    return 0.05 * (heard / heard.std() + noise / noise.std() * 10 ** (-15 / 20))


@cache
def chapters_of_readers():
    """The longest comes first."""
    chapters = defaultdict(list)
    for path in sorted((DATA / "voices").glob("*-*.opus"), key=lambda path: -path.stat().st_size):
        chapters[path.stem.split("-")[0]].append(path)
    return dict(sorted(chapters.items()))


def unseen_readers():
    """Nothing was chosen on the tests of every second reader."""
    return list(chapters_of_readers())[1::2]


def calls_of_unseen_readers(count):
    """The stereo sound and the turns of calls in which two of them take three turns of 5 s each, from any chapter.

    The speech has been through a telephone, and the recorder adds a faint hiss.
    """
    rng, turn_length = np.random.default_rng(0), 5 * RATE
    for _ in range(count):
        sound, turns = np.zeros((6 * turn_length, 2)), []
        for side, reader in enumerate(rng.choice(unseen_readers(), 2, replace=False).tolist()):
            chapter = sound_of(rng.choice(chapters_of_readers()[reader]))
            speech = on_the_telephone(
                chapter[rng.integers(len(chapter) - 3 * turn_length) :][: 3 * turn_length]
            )
            for number, words in enumerate(np.split(0.05 * speech / speech.std(), 3)):
                start = (2 * number + side) * turn_length
                sound[start : start + turn_length, side] = words
                turns.append(Turn(start / RATE, (start + turn_length) / RATE, reader))
        yield sound + 3e-4 * rng.standard_normal(sound.shape), turns


def reader_clips(prior):
    """By role and channel. A reader enrols the start of their longest chapter, and the tests are of the others."""
    rng, clips = np.random.default_rng(0), defaultdict(list)
    rooms = [room_response(rng) for _ in range(ROOMS)]
    channels = {
        "wide band": lambda sound: sound,
        "telephone": on_the_telephone,
        "far room": lambda sound: from_afar(sound, rooms[rng.integers(ROOMS)], rng),
        **POOR_CHANNELS,
    }
    for reader, paths in chapters_of_readers().items():
        for path in paths:
            sound, is_first = sound_of(path), path == paths[0]
            for seconds in (30, 60) if is_first else (1, 3, 5, 10):
                starts = np.linspace(0, len(sound) - seconds * RATE, 1 if is_first else TESTS_PER_CHAPTER)
                for channel in channels if seconds in (10, 30) else ["wide band"]:
                    parts = (
                        channels[channel](sound[start:][: seconds * RATE]) for start in starts.astype(int)
                    )
                    clips[seconds, channel] += [clip(reader, path.stem, part, prior) for part in parts]
    return dict(clips)


def people_of(call):
    """By their channels."""
    return {int(row.split()[1]): row.split()[2] for row in call.with_suffix(".stm").read_text().splitlines()}


def write_sides(folder):
    """Each side of each call, as PERSON-CALL.flac."""
    folder.mkdir(parents=True, exist_ok=True)
    for call in sorted((DATA / "calls").glob("*.flac")):
        sound, rate = soundfile.read(call)
        for channel, person in people_of(call).items():
            soundfile.write(folder / f"{person}-{call.stem}.flac", sound[:, channel - 1], rate)
    return folder


def file_clips(paths, prior):
    """Of files that are named PERSON-ANY, whole."""
    return [clip(path.stem.split("-")[0], path.stem, sound_of(path), prior) for path in sorted(paths)]


def digit_clips(prior):
    """Takes 0 to 4 of all ten digits are a speaker's enrolment, and two further takes of them make a test."""

    def joined(speaker, takes):
        paths = [path for take in takes for path in sorted((DATA / "digits").glob(f"*_{speaker}_{take}.wav"))]
        return clip(speaker, str(takes), np.concatenate(list(map(sound_of, paths))), prior)

    speakers = sorted({path.stem.split("_")[1] for path in (DATA / "digits").glob("*.wav")})
    tests = [joined(speaker, [take, take + 1]) for speaker in speakers for take in range(5, 9)]
    return [joined(speaker, range(5)) for speaker in speakers], tests
