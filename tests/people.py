"""Voices for the tests: the example's three, and those of the shared calls."""

from functools import cache

import numpy as np
from scoring import read_reference
from support import EXAMPLE, sound_of

RATE = 16_000


@cache
def lines_of(name):
    """Those of ljspeech, john or cori."""
    sound, spans = sound_of(EXAMPLE), read_reference(EXAMPLE).label_timeline(name)
    return [sound[int(span.start * RATE) : int(span.end * RATE)] for span in spans]


def talk(*lines):
    """Of these names and numbers of lines, with pauses."""
    return np.concatenate([np.pad(lines_of(name)[number], RATE // 2) for name, number in lines])


def people_of(call):
    """By their channels."""
    return {int(row.split()[1]): row.split()[2] for row in call.with_suffix(".stm").read_text().splitlines()}
