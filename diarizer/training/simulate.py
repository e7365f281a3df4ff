"""Making a little clean sound stand for many voices, rooms and microphones."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import fft, ndimage, signal

from diarizer.audio import RATE
from diarizer.features.filterbank import HOP
from gmmspec import Array

OTHER_SPEEDS = (70, 80, 90, 100, 110, 125, 140)  # In percent, for sounds that are not speech.


def at_speed(sound: Array, percent: int) -> Array:
    """Faster or slower, which moves pitch and formants as another speaker's would lie."""
    return sound if percent == 100 else np.asarray(signal.resample_poly(sound, 100, percent), np.float32)


def _frames(sound: Array) -> Array:
    return sound[: len(sound) // HOP * HOP].reshape(-1, HOP)


def _is_loud(sound: Array) -> Array:
    level = 10 * np.log10(_frames(sound).var(axis=1) + 1e-12)
    quiet, loud = np.percentile(level, [3, 95])
    return np.asarray(level > max(loud - 30, quiet + 6))


def audible(sound: Array) -> Array:
    """A flag for each frame of clean speech, set through all but its longer pauses."""
    return np.asarray(ndimage.binary_closing(np.pad(_is_loud(sound), 20), np.ones(25, bool))[20:-20])


def without_long_pauses(sound: Array, longest: float) -> Array:
    """Clean speech with its pauses cut to so many seconds."""
    kept = ndimage.maximum_filter1d(_is_loud(sound), round(longest * RATE / HOP))
    return np.asarray(_frames(sound)[kept].ravel())


def _unit(sound: Array) -> Array:
    return np.asarray(sound / (sound.std() + 1e-12), np.float32)


def _colouring(rng: np.random.Generator, decibels: float, tilt: float = 0.0) -> Array:
    """A filter with a smooth random response; `tilt` is in decibels from the lowest frequency to the highest."""
    position = np.log1p(np.linspace(0, 30, 129)) / np.log1p(30)
    gains = np.interp(position, np.linspace(0, 1, 7), rng.normal(0, decibels, 7)) + tilt * position
    return np.asarray(np.roll(fft.irfft(10 ** (gains / 20)), 32)[:64] * np.hanning(64), np.float32)


def room_response(rng: np.random.Generator, reverberation: float, direct_decibels: float) -> Array:
    """The direct sound, a few early echoes, and a tail whose treble dies first."""
    seconds = np.arange(int(reverberation * RATE)) / RATE
    noise = rng.standard_normal(len(seconds))
    bass = signal.lfilter([0.5], [1, -0.5], noise)
    decay = 10 ** (-3 * seconds / reverberation)
    tail = (bass * decay + (noise - bass) * decay ** rng.uniform(1, 1.8)) * np.minimum(seconds / 0.02, 1)
    tail[rng.integers(20, 400, 8)] += rng.normal(0, 4, 8)
    tail *= 10 ** (-direct_decibels / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return np.asarray(tail, np.float32)


def steady_noise(rng: np.random.Generator, samples: int) -> Array:
    """From hiss to rumble, sometimes with mains hum."""
    white = rng.standard_normal(min(samples, 5 * RATE), dtype=np.float32)
    noise = np.resize(
        _unit(signal.oaconvolve(white, _colouring(rng, 4, -rng.uniform(0, 35)), mode="same")), samples
    )
    if rng.random() < 0.15:
        cycle = signal.sawtooth(2 * np.pi * rng.choice([50, 60]) * np.arange(RATE // 10) / RATE)
        noise += rng.uniform(0.3, 3) * np.resize(cycle, samples).astype(np.float32)
    return _unit(noise)


def in_a_room(rng: np.random.Generator, sound: Array, colour: float = 3) -> Array:
    """As a near or a far microphone would hear it, at unit level."""
    response = room_response(rng, rng.uniform(0.2, 0.7), rng.uniform(-8, 16))
    return _unit(
        signal.oaconvolve(sound, np.convolve(response, _colouring(rng, colour)))[32 : 32 + len(sound)]
    )


def near_and_far(rng: np.random.Generator, sound: Array) -> Iterator[Array]:
    """The sound at three distances, with more noise the farther. The speaker shifts in the seat now and then."""
    for direct, noise in (((10, 25), (25, 45)), ((-2, 10), (15, 35)), ((-9, -1), (10, 25))):
        reverberation, decibels = rng.uniform(0.25, 0.65), rng.uniform(*direct)
        heard = np.zeros(len(sound) + RATE, np.float32)
        for first, end in pairwise(np.linspace(0, len(sound), 5).astype(int)):
            part = signal.oaconvolve(
                sound[first:end], room_response(rng, reverberation, decibels + rng.normal(0, 1.5))
            )
            heard[first : first + len(part)] += part * 10 ** (rng.uniform(-3, 3) / 20)
        yield 0.05 * (
            _unit(heard[: len(sound)]) + steady_noise(rng, len(sound)) * 10 ** (-rng.uniform(*noise) / 20)
        )


def _knock(rng: np.random.Generator) -> Array:
    samples = int(rng.uniform(0.03, 1.0) * RATE)
    return np.asarray(steady_noise(rng, samples) * np.exp(-rng.uniform(0, 8) * np.linspace(0, 1, samples)))


def _melody(rng: np.random.Generator, samples: int) -> Array:
    """Notes of a random timbre. The music at hand is too little to show every kind of steady pitch."""
    tune, beat, fade = np.zeros(samples, np.float32), int(rng.uniform(0.12, 0.6) * RATE), rng.uniform(0, 10)
    phase = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    timbre = (
        rng.uniform(0, 1, 8) ** rng.uniform(1, 4) / np.arange(1, 9) @ np.sin(np.outer(np.arange(1, 9), phase))
    )
    for _ in range(rng.integers(1, 4)):
        position, root = 0, rng.uniform(70, 450)
        while position < samples:
            length = min(beat * rng.choice([1, 1, 2, 4]), samples - position)
            seconds, hertz = np.arange(length) / RATE, root * 2 ** (rng.integers(13) / 12)
            note = timbre[(256 * hertz * seconds).astype(int) % 256]
            tune[position : position + length] += note * np.exp(-fade * seconds)
            position += length
    return tune


def _excerpt(rng: np.random.Generator, sounds: Sequence[Array], samples: int) -> Array:
    """Long recordings are picked more often, but not in proportion, or they would crowd out the variety."""
    chances = np.array([len(sound) for sound in sounds]) ** 0.8
    sound = sounds[rng.choice(len(sounds), p=chances / chances.sum())]
    start = rng.integers(max(1, len(sound) - samples))
    return at_speed(sound[start : start + samples], rng.choice(OTHER_SPEEDS))[:samples]


def _other_sound(rng: np.random.Generator, others: Sequence[Array], samples: int) -> Array:
    kind = rng.random()
    if kind < 0.25:
        return _knock(rng)[:samples]
    return _melody(rng, samples) if kind < 0.33 else _excerpt(rng, others, samples)


def scene(
    rng: np.random.Generator, speech: Sequence[Array], others: Sequence[Array], seconds: int
) -> tuple[Array, Array]:
    """Talk, pauses and other sounds in one place, and a flag for each frame with speech."""
    samples, talk_share = seconds * RATE, rng.choice([0, 0.2, 0.5, 0.8, 1])
    voices, events = np.zeros((2, samples), np.float32)
    flags = np.zeros(samples // HOP, bool)
    position, busy = 0, rng.random() < 0.3
    while position < samples:
        length = min(int(rng.uniform(0.5, 8) * 100) * HOP, samples - position)
        if rng.random() < talk_share:
            voice = speech[int(rng.integers(len(speech)))]
            start = rng.integers(max(1, len(voice) - length) // HOP + 1)
            piece = voice[start * HOP : start * HOP + length]
            length = len(piece) // HOP * HOP
            voices[position : position + length] = (
                piece[:length] / voice.std() * 10 ** (rng.normal(0, 4) / 20)
            )
            spoken = audible(voice)[start : start + length // HOP]
            flags[position // HOP : (position + length) // HOP] = spoken
            loudness = rng.uniform(-25, -8) if busy else None
        else:
            loudness = rng.uniform(-25, 3) if busy or rng.random() < 0.6 else None
        if loudness is not None:
            event = _unit(_other_sound(rng, others, max(length, HOP)))[: samples - position]
            events[position : position + len(event)] += event * 10 ** (loudness / 20)
        position += max(length, HOP)
    if talk_share == 0 and rng.random() < 0.6:
        events = np.resize(
            _melody(rng, samples) if rng.random() < 0.3 else _excerpt(rng, others, samples), samples
        )
    mix = voices + events
    mix = in_a_room(rng, mix, 5) * mix.std() if rng.random() < 0.7 else mix
    mix = mix + steady_noise(rng, samples) * np.float32(10 ** (-rng.uniform(8, 50) / 20))
    if rng.random() < 0.1:
        mix = mix.clip(-1, 1)
    if rng.random() < 0.2:
        mix = signal.sosfilt(signal.butter(4, [300, 3400], "bandpass", fs=RATE, output="sos"), mix)
    return 0.05 * mix.astype(np.float32), flags
