"""Rolling captions, in which each cue shows the end of the one before it again and then adds to it."""

from itertools import pairwise

from diarizer.transcripts.lines import text_of
from diarizer.transcripts.subtitles.cues import Cue, letters_in, without_first

_MOST_ROWS = 4  # That roll-up captions show at once.
_FLASH = 0.05  # In seconds. YouTube scrolls with cues of 10 ms, in which nobody can have said anything.
_NEAR = 1.0  # In seconds. After a longer gap the screen has probably been cleared.


def _is_flash(cue: Cue) -> bool:
    return cue.end - cue.start < _FLASH


def _is_near(before: Cue, cue: Cue) -> bool:
    return cue.start - before.end < _NEAR


def _repeat(before: Cue, cue: Cue, last_added: str = "") -> str:
    """The text at the cue's start that is left from the cue before, if the captions roll."""
    text = " ".join(cue.rows)
    tails = [" ".join(before.rows[-count:]) for count in range(_MOST_ROWS, 0, -1)]
    if text in tails and _is_flash(cue):
        return text
    # Some tools put all rows on one line, and then only what the last cue added shows where its last row began.
    for tail in (*tails, last_added):
        if tail and text.startswith(f"{tail} "):
            return tail
    # Rows that only stay on the screen. But one row that is shown twice, or has word times, was said twice.
    is_held = len(before.rows) > 1 and len(cue.pieces) == 1 and _is_near(before, cue)
    return text if text in tails and is_held else ""


def _shows_rolling(before: Cue, cue: Cue, repeat: str) -> bool:
    """People also start anew with the words that they just said, so a word or two within a row prove nothing."""
    if not repeat:
        return False
    if repeat == " ".join(cue.rows):
        return _is_flash(cue) and not _is_flash(before)
    return repeat.startswith(cue.rows[0]) or len(repeat.split()) > 2


def without_repeats(cues: list[Cue]) -> list[Cue]:
    """Each cue with only the words that it adds. Files in which most cues repeat nothing are left as they are."""
    trimmed, near_signs, scrolls = cues[:1], [], []
    for before, cue in pairwise(cues):
        repeat = _repeat(before, cue, text_of(trimmed[-1].pieces))
        trimmed.append(without_first(cue, letters_in(repeat)))
        if before.rows and cue.rows:
            shows_rolling = _shows_rolling(before, cue, repeat)
            scrolls.append(shows_rolling and repeat.startswith(cue.rows[0]))
            if _is_near(before, cue):
                near_signs.append(shows_rolling)
    # Some captions stay over pauses. There only whole rows count, and one such repeat may be chance.
    rolls = sum(near_signs) >= max(len(near_signs) / 2, 1) or sum(scrolls) >= max(len(scrolls) / 2, 2)
    return trimmed if rolls else cues
