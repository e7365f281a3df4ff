"""Locating and separating, beside pyroomacoustics and delay-and-sum.

python benchmarks/arrays.py speed
python benchmarks/arrays.py real FOLDER          # aAZIMUTHeELEVATION...flac and geometry.json
python benchmarks/arrays.py turns FOLDER         # NAME.wav, NAME.rttm, and NAME.json with azimuth_deg
python benchmarks/arrays.py separation FOLDER    # recordings of one speaker each
"""

import json
import re
import sys
from pathlib import Path
from timeit import repeat

import numpy as np
import pyroomacoustics as pra
import soundfile

from diarizer.arrays import locate, separate
from diarizer.arrays.geometry import Geometry, as_geometry
from diarizer.arrays.music import Music
from diarizer.audio import RATE, sound_files
from diarizer.transcripts.annotations import read_rttm

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rooms import CIRCLE, angle_between, delay_and_sum, heard, signal_to_interference, with_noise


def their_spectra(sound):
    return pra.transform.stft.analysis(sound, 512, 256, win=pra.hann(512)).transpose(2, 1, 0)


def their_azimuths(spectra, geometry, sources, algorithm="MUSIC"):
    """On our grid and in our band."""
    ours = Music(geometry, "auto")
    grid = {"azimuth": np.radians(ours.azimuths), "colatitude": np.radians(90 - ours.elevations), "dim": 3}
    finder = pra.doa.algorithms[algorithm](geometry.positions.T, RATE, 512, num_src=sources, **grid)
    finder.locate_sources(spectra, freq_bins=np.arange(ours.bins.start, ours.bins.stop))
    return np.sort(np.degrees(finder.azimuth_recon) % 360).round()


def speed():
    rng = np.random.default_rng(0)
    for microphones in (CIRCLE, rng.uniform(-0.1, 0.1, (60, 3)) * [1, 1, 0]):
        sound, geometry = heard(rng.standard_normal(int(12.5 * RATE)), microphones, 70), Geometry(microphones)
        spectra = their_spectra(sound)
        jobs = (
            lambda: locate(sound, geometry, sources=1, sample_rate=RATE),  # noqa: B023
            lambda: their_azimuths(spectra, geometry, 1),  # noqa: B023
        )
        ours, theirs = (
            min(repeat(job, number=1, repeat=count)) for job, count in zip(jobs, (7, 3), strict=True)
        )
        print(
            f"{len(microphones)} channels: {ours * 1e3:.0f} ms, against {theirs * 1e3:.0f} ms without their STFT: {theirs / ours:.1f} times"
        )


def real(folder):
    geometry = as_geometry(Path(folder, "geometry.json"))
    for path in sound_files(Path(folder)):
        count, spectra = len(re.findall(r"a\d+e", path.name)), their_spectra(soundfile.read(path)[0])
        ours = sorted(round(source.azimuth) for source in locate(path, geometry))
        theirs = (
            f"{name} {their_azimuths(spectra, geometry, count, name)}" for name in ("MUSIC", "NormMUSIC")
        )
        print(path.stem, f"ours {ours}", *theirs, sep="  ")


def turns(folder):
    """Each turn of a second or more that no other touches, located alone."""
    errors = []
    for path in sound_files(Path(folder)):
        (spoken,), facts = (
            read_rttm(path.with_suffix(".rttm")).values(),
            json.loads(path.with_suffix(".json").read_text()),
        )
        for turn in spoken:
            if (
                turn.end - turn.start >= 1
                and sum(t.start < turn.end and turn.start < t.end for t in spoken) == 1
            ):
                sound = soundfile.read(path, start=int(turn.start * RATE), stop=int(turn.end * RATE))[0]
                (source,) = locate(sound, facts["microphones_m"], sources=1, sample_rate=RATE)
                errors.append(angle_between(source.azimuth, facts["azimuth_deg"][turn.speaker]))
    print(
        f"{len(errors)} turns: median error {np.median(errors):.1f}, 95th percentile {np.percentile(errors, 95):.1f} degrees"
    )


def separation(folder, scenes=12):
    rng, paths = np.random.default_rng(1), sound_files(Path(folder))
    for name, microphones in (
        ("8 on a 20 cm circle", CIRCLE),
        ("4 on a 4.6 cm square", CIRCLE[1::2] * 0.323),
    ):
        gains = []
        for scene in range(scenes):
            dry = [
                soundfile.read(paths[i], 12 * RATE, 5 * RATE)[0]
                for i in rng.choice(len(paths), 2, replace=False)
            ]
            azimuths = rng.uniform(0, 360) + np.array([0, (60, 90, 150)[scene % 3]])
            images = (
                heard(x / x.std() / 30, microphones, a, order=50) for x, a in zip(dry, azimuths, strict=True)
            )
            mixture = with_noise(sum(images), 30)
            found = locate(mixture, microphones, sources=2, sample_rate=RATE)
            outputs = np.hstack(list(separate(mixture, microphones, found, sample_rate=RATE)))
            for azimuth, talkers in zip(azimuths, (dry, dry[::-1]), strict=True):
                nearest = angle_between([source.azimuth for source in found], azimuth).argmin()
                sounds = (outputs[nearest], delay_and_sum(mixture, microphones, azimuth, 15), mixture[:, 0])
                ours, plain, before = (signal_to_interference(sound, *talkers) for sound in sounds)
                gains.append((ours - before, plain - before))
        (ours, plain), least = np.mean(gains, axis=0), np.min(gains, axis=0)[0]
        print(f"{name}: SIR gains {ours:.1f} dB (least {least:.1f}); delay-and-sum {plain:.1f}")


if __name__ == "__main__":
    {"speed": speed, "real": real, "turns": turns, "separation": separation}[sys.argv[1]](*sys.argv[2:])
