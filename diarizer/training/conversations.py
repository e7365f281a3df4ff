"""Conversations whose turns are known, simulated from recordings of single voices."""

from collections.abc import Iterator, Sequence
from typing import Literal, get_args

import numpy as np
from scipy import signal

from diarizer.audio import RATE
from diarizer.result import Turn, joined
from diarizer.training import simulate
from diarizer.training.channels import telephone, through_codec
from gmmspec import Array

Place = Literal["near", "far", "telephone"]
Pace = Literal["lively", "dialogue", "talk", "statements"]

# The median seconds of a turn, and the chance that somebody puts a word in during each second of it.
_PACES = {"lively": (1.6, 0.1), "dialogue": (2.8, 0.02), "talk": (6.0, 0.01), "statements": (60.0, 0.0)}
_CONVERSING: tuple[Pace, ...] = ("lively", "dialogue", "talk")
# In decibels: the range of the direct sound over the reverberation, and of the speech over the noise.
_PLACES = {"near": ((8, 25), (22, 45)), "far": ((-8, 4), (10, 25)), "telephone": ((12, 30), (22, 50))}
_POSTURES = 3
_SHORTEST_TURN = 0.3
_MOST_CODED_SECONDS = 180  # Encoding is slow.


def _take_turns(
    rng: np.random.Generator, supplies: dict[str, float], seconds: float, pace: Pace, evenness: float
) -> list[Turn]:
    """Who speaks when. Nobody says more seconds than their supply, so the talk may end early."""
    (median, interjections), left = _PACES[pace], dict(supplies)
    median *= rng.uniform(0.7, 1.4)
    eagerness = dict(zip(left, rng.dirichlet(np.full(len(left), evenness)) + 0.01, strict=True))
    turns: list[Turn] = []

    def say(start: float, length: float, but_not: str | None) -> Turn | None:
        names = [name for name in left if left[name] >= _SHORTEST_TURN and name != but_not]
        if not names:
            return None
        chances = np.array([eagerness[name] for name in names])
        name = names[rng.choice(len(names), p=chances / chances.sum())]
        length = min(max(length, _SHORTEST_TURN), left[name])
        left[name] -= length
        turns.append(Turn(start, start + length, name))
        return turns[-1]

    clock, last = rng.uniform(0, 2), None
    while clock < seconds:
        goes_on = rng.random() < 0.3  # The same speaker may then take the floor again, after a pause.
        length = min(median * rng.lognormal(0, 0.95), 60, seconds - clock)
        turn = say(clock, length, None if goes_on else last) or say(clock, length, None)
        if turn is None:
            break
        for _ in range(rng.poisson(interjections * (turn.end - turn.start))):
            say(rng.uniform(turn.start, turn.end), rng.uniform(0.3, 1.2), turn.speaker)
        interrupts = rng.random() < 3 * interjections
        pause = -rng.uniform(0, 0.8) if interrupts else rng.exponential(0.7)
        clock, last = max(turn.end + pause, turn.start + _SHORTEST_TURN), turn.speaker
    return joined(turns, 0)


def _equalised(sound: Array) -> Array:
    """With a long-term spectrum that all voices share, so that the microphone of its source cannot name it."""
    hertz, power = signal.welch(sound[: 60 * RATE], RATE, nperseg=64, detrend=False)
    gains = np.sqrt(1 / (1 + (hertz / 450) ** 2) / (power + 1e-6 * power.max()))
    response = signal.firwin2(127, hertz, gains, fs=RATE).astype(np.float32)
    return np.asarray(signal.oaconvolve(sound, response, mode="same"))


def _noise(rng: np.random.Generator, others: Sequence[Array], samples: int) -> Array:
    """Steady, at unit level, with some other sound about twice a minute."""
    noise = simulate.steady_noise(rng, samples)
    for start in rng.integers(samples, size=rng.poisson(samples / RATE / 30)):
        source = others[int(rng.integers(len(others)))]
        event = source[rng.integers(len(source)) :][: min(int(rng.uniform(0.1, 1.5) * RATE), samples - start)]
        noise[start : start + len(event)] += rng.uniform(1, 8) * event * signal.windows.tukey(len(event))
    return noise


def _interlude(rng: np.random.Generator, others: Sequence[Array]) -> Array:
    """Some seconds of another sound, such as music, at about the level of the speech."""
    lengths = np.array([len(sound) for sound in others])
    source = others[rng.choice(len(others), p=lengths / lengths.sum())]
    samples = int(rng.uniform(3, 12) * RATE)
    excerpt = source[rng.integers(max(len(source) - samples, 0) + 1) :][:samples]
    return np.asarray(excerpt * 10 ** (rng.uniform(-12, 3) / 20))


def _with_break(rng: np.random.Generator, turns: list[Turn], seconds: float) -> tuple[list[Turn], float]:
    """The turns with a pause of so many seconds after one of them, and the time at which it starts."""
    earlier = turns[: rng.integers(len(turns)) + 1]
    start, later = max(turn.end for turn in earlier), turns[len(earlier) :]
    delay = seconds + max(start - later[0].start, 0) if later else 0
    return earlier + [Turn(turn.start + delay, turn.end + delay, turn.speaker) for turn in later], start


def simulate_conversation(
    rng: np.random.Generator,
    voices: dict[str, Array],
    others: Sequence[Array],
    seconds: float,
    place: Place,
    pace: Pace,
    evenness: float = 2.0,
    with_interlude: bool = False,
) -> tuple[Array, list[Turn]]:
    """The sound and the turns. It is shorter than `seconds` if the voices run out.

    Args:
        voices: For each name, a clean recording of that speaker alone.
        others: Sounds without speech, at unit level.
        evenness: The concentration of the speakers' shares of the talk. At 1 some say little, at 10 none do.
        with_interlude: Whether the talk once stops for one of the other sounds.
    """
    longest_pause = rng.uniform(0.15, 0.5)
    supplies = {name: simulate.without_long_pauses(sound, longest_pause) for name, sound in voices.items()}
    turns = _take_turns(rng, {n: len(sound) / RATE for n, sound in supplies.items()}, seconds, pace, evenness)
    interlude, interlude_start = np.zeros(0), 0.0
    if with_interlude and turns:
        interlude = _interlude(rng, others)
        turns, interlude_start = _with_break(rng, turns, len(interlude) / RATE)
    end = max([interlude_start + len(interlude) / RATE, *(turn.end for turn in turns)])
    mix = np.zeros(int((end + 1) * RATE), np.float32)
    mix[int(interlude_start * RATE) :][: len(interlude)] = interlude

    # People in one room share its microphone, but the voices come from as many as there are sources.
    shares_microphone = rng.random() < {"near": 0.4, "far": 0.8, "telephone": 0.2}[place]
    direct_range, noise_range = _PLACES[place]
    reverberation, direct, restlessness = rng.uniform(0.2, 0.7), rng.uniform(*direct_range), rng.uniform(0, 1)
    for name, supply in supplies.items():
        own = [turn for turn in turns if turn.speaker == name]
        if not own:
            continue
        wanted = sum(round((turn.end - turn.start) * RATE) for turn in own)
        supply = supply[rng.integers(max(len(supply) - wanted, 0) + 1) :][: max(wanted, 10 * RATE)]
        supply = _equalised(supply) if shares_microphone else supply
        supply = supply * np.float32(10 ** (rng.uniform(-4, 4) / 20) / (supply.std() + 1e-12))
        # People lean and turn their heads, and raise their voices, which tilts the spectrum.
        distance = rng.normal(0, 1.5)
        postures = [
            np.convolve(
                simulate.room_response(rng, reverberation, direct + distance + rng.normal(0, 1.5)),
                np.array([1, rng.normal(0, 0.15 * restlessness)], np.float32),
            )
            for _ in range(_POSTURES)
        ]
        for turn in own:
            words, supply = np.split(supply, [round((turn.end - turn.start) * RATE)])
            heard = signal.oaconvolve(words, postures[rng.integers(_POSTURES)])
            heard *= 10 ** (rng.normal(0, 1 + 2.5 * restlessness) / 20) / np.linalg.norm(postures[0])
            into = mix[int(turn.start * RATE) :][: len(heard)]
            into += heard[: len(into)]

    mix += _noise(rng, others, len(mix)) * np.float32(10 ** (-rng.uniform(*noise_range) / 20))
    mix = telephone(rng, mix) if place == "telephone" else mix
    mix *= 0.9 / np.abs(mix).max()
    is_coded = rng.random() < 0.25 and len(mix) < _MOST_CODED_SECONDS * RATE
    return through_codec(rng, mix) if is_coded else mix, turns


def varied_conversations(
    rng: np.random.Generator,
    voices: dict[str, Array],
    others: Sequence[Array],
    count: int,
    longest: float,
    interlude_chance: float = 0.0,
) -> Iterator[tuple[Array, list[Turn]]]:
    """The sound and turns of conversations of 1 to 10 people, from 20 seconds to `longest`."""
    names, supplies = list(voices), np.array([len(sound) / RATE for sound in voices.values()])
    for _ in range(count):
        seconds = 20 * (longest / 20) ** rng.random()
        sizes = [1, 1, 2, 2, 2, 3, 3, 4, 4] + [5, 6, 8, 10] * (seconds > 120)
        size = min(sizes[rng.integers(len(sizes))], len(names))
        # Those who can fill their share of the time are preferred.
        chances = np.minimum(supplies * size / seconds, 1) ** 2
        cast = [names[index] for index in rng.choice(len(names), size, False, chances / chances.sum())]
        place: Place = get_args(Place)[rng.integers(3)]
        pace = _CONVERSING[rng.integers(len(_CONVERSING))]
        own, evenness = {name: voices[name] for name in cast}, rng.choice([1.0, 3.0, 10.0])
        with_interlude = interlude_chance > 0 and rng.random() < interlude_chance
        yield simulate_conversation(rng, own, others, seconds, place, pace, evenness, with_interlude)


def introductions(
    rng: np.random.Generator, voices: dict[str, Array], others: Sequence[Array], count: int
) -> Iterator[tuple[Array, list[Turn]]]:
    """Recordings in which 2 to 24 people speak one after another, mostly just once, as in the news or in voicemail."""
    names = list(voices)
    for _ in range(count):
        size, usual_seconds = round(2 * 12 ** rng.random()), 5 * 5 ** rng.random()
        statements = {}
        for index in rng.permutation(len(names))[:size]:
            talk = simulate.without_long_pauses(voices[names[index]], 0.5)
            samples = int(usual_seconds * rng.uniform(0.6, 1.6) * RATE)
            statements[names[index]] = talk[rng.integers(max(len(talk) - samples, 0) + 1) :][:samples]
        place: Place = get_args(Place)[rng.choice(3, p=[0.6, 0.2, 0.2])]
        yield simulate_conversation(rng, statements, others, np.inf, place, "statements", evenness=30)


def crowd(
    rng: np.random.Generator, voices: dict[str, Array], others: Sequence[Array], size: int, place: Place
) -> tuple[Array, list[Turn]]:
    """A conversation in which up to `size` people, those with the longest recordings, speak for a minute each."""
    cast = sorted(voices, key=lambda name: -len(voices[name]))[:size]
    minutes = {name: simulate.without_long_pauses(voices[name], 0.3)[: 60 * RATE] for name in cast}
    return simulate_conversation(rng, minutes, others, 80 * size, place, "talk", evenness=30)
