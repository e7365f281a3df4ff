"""Keeping names and transcripts from breaking the line, cell or terminal that they are put in."""

import re

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def without_controls(text: str) -> str:
    """Each control character or line break becomes a space."""
    return _CONTROLS.sub(" ", text)


def one_line(text: str) -> str:
    return " ".join(without_controls(text).split())


def printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))
