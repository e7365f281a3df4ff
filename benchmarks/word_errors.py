"""Word error against an STM file, and how many words have the right speaker."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

UNITS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905
TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()  # noqa: SIM905
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
# Whisper leaves out hesitations, and writes sums and times with signs.
UNCOUNTED = {"um", "uh", "hmm", "mm", "er", "ah", "dollars", "dollar"}
SPELLINGS = {"ok": "okay", "alright": "all right", "goodbye": "good bye"}


def as_digits(word, following):
    """The references spell numbers out and Whisper does not, so both are compared digit by digit."""
    if word in UNITS:
        return str(UNITS.index(word))
    if word in TEENS:
        return f"1{TEENS.index(word)}"
    if word in TENS:
        return str(TENS.index(word) + 2) + ("" if following in UNITS[1:] else "0")
    if word == "hundred":
        return "" if following in ("and", *TEENS, *TENS) else "0" if following in UNITS else "00"
    return word


def tokens(utterances):
    """(word, speaker), from (text, speaker)."""
    found = []
    for text, speaker in utterances:
        text = re.sub(r"\[.*?\]|<.*?>|[:.]00\b", " ", text.lower()).replace(".m.", "m")
        words = " ".join(
            SPELLINGS.get(each, each) for each in re.findall(r"[^\W\d_]+(?:'\w+)?|\d+", text)
        ).split()
        for before, word, following in zip(["", *words], words, [*words[1:], ""], strict=False):
            if word not in UNCOUNTED and (before, word) != ("hundred", "and"):
                found += [(each, speaker) for each in re.findall(r"\d|\D+", as_digits(word, following))]
    return found


def reference_of(stm):
    rows = sorted(
        (line.split(maxsplit=5) for line in stm.read_text().splitlines()), key=lambda row: float(row[3])
    )
    return tokens((row[5], row[2]) for row in rows)


def aligned(truth, found):
    """The edit distance, and the pairs of places that an alignment of that cost matches or substitutes."""
    costs = np.add.outer(np.arange(len(truth) + 1), np.arange(len(found) + 1))
    for i, j in np.ndindex(len(truth), len(found)):
        costs[i + 1, j + 1] = min(
            costs[i, j] + (truth[i] != found[j]), costs[i, j + 1] + 1, costs[i + 1, j] + 1
        )
    pairs, i, j = [], len(truth), len(found)
    while i and j:
        if costs[i, j] == costs[i - 1, j - 1] + (truth[i - 1] != found[j - 1]):
            pairs.append((i := i - 1, j := j - 1))
        elif costs[i, j] == costs[i - 1, j] + 1:
            i -= 1
        else:
            j -= 1
    return int(costs[-1, -1]), pairs


class Counts(NamedTuple):
    words: int
    errors: int
    paired: int  # Words that are right or substituted.
    with_right_speaker: int  # Of those.


def counts(truth, found):
    """Of two lists of tokens. Speakers are matched one to one, as for the diarization error."""
    errors, pairs = aligned([word for word, _ in truth], [word for word, _ in found])
    together = Counter((truth[i][1], found[j][1]) for i, j in pairs)
    table = np.array(
        [[together[a, b] for b in {b for _, b in together}] for a in {a for a, _ in together}], ndmin=2
    )
    return Counts(
        len(truth), errors, len(pairs), int(table[linear_sum_assignment(table, maximize=True)].sum())
    )
