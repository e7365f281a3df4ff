"""Text that comes from outside: reading it, and keeping it from breaking the line, cell or terminal that it is put in."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Set
from itertools import count
from pathlib import Path

from gmmspec.files import FilePath

# Sets of Unicode categories.
CONTROLS = frozenset({"Cc", "Zl", "Zp"})  # Control characters and line breaks.
UNSTORABLE = CONTROLS | {"Cs"}  # Also the stand-ins for bytes that are not text, which UTF-8 cannot hold.
_UNPRINTABLE = UNSTORABLE | {"Cf", "Cn", "Co", "Zs"}  # Also what is invisible, or has no character.

_MOST_BYTES = 2**28
_STRAY_BYTE = re.compile(r"[\udc80-\udcff]")


def read_text(path: FilePath) -> str:
    text = read_text_with_stray_bytes(path)
    refuse_stray_bytes(text, path)
    return text


def read_text_with_stray_bytes(path: FilePath) -> str:
    """Each byte that is not UTF-8 becomes a stand-in, by Python's `surrogateescape`."""
    with Path(path).open(encoding="utf-8-sig", errors="surrogateescape") as file:
        text = file.read(_MOST_BYTES + 1)
    if len(text) > _MOST_BYTES:
        raise ValueError(f"{path} is larger than the limit of {_MOST_BYTES >> 20} MB")
    return text


def has_stray_bytes(text: str) -> bool:
    return bool(_STRAY_BYTE.search(text))


def refuse_stray_bytes(text: str, source: FilePath) -> None:
    if has_stray_bytes(text):
        raise ValueError(f"{source} is not UTF-8 text; save it as UTF-8")


def without_controls(text: str, unwanted: Set[str] = CONTROLS, replacement: str = " ") -> str:
    """Each character of the unwanted categories is replaced. An ordinary space never is."""
    if text.isprintable():
        return text
    return "".join(
        replacement if each != " " and unicodedata.category(each) in unwanted else each for each in text
    )


def one_line(text: str, unwanted: Set[str] = CONTROLS) -> str:
    """Likewise, and then each run of white space becomes one space."""
    return " ".join(without_controls(text, unwanted).split())


def printable(text: str) -> str:
    """For display. Nothing takes the place of what is dropped, since a soft hyphen or a joiner stands inside a word."""
    return without_controls(text, _UNPRINTABLE, replacement="")


def free_name(name: str, taken: Container[str], folded: Callable[[str], str] = str.casefold) -> str:
    """The name, or else the first of NAME-2, NAME-3 and so on that is not `taken`. Those are `folded`."""
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(each for each in names if folded(each) not in taken)


def as_field(name: str) -> str:
    """For a format whose fields are parted by spaces."""
    return one_line(name).replace(" ", "_") or "_"


def as_compared(name: str) -> str:
    """Some file systems ignore letter case, and RTTM has no spaces."""
    return as_field(name).casefold()


def distinct_fields(names: Iterable[str]) -> dict[str, str]:
    """The field for each name. One that is a field already stays, and another that would become the same is numbered."""
    different = dict.fromkeys(names)
    fields = {name: name for name in different if as_field(name) == name}
    taken = {field.casefold() for field in fields}
    for name in different:
        if name not in fields:
            fields[name] = free_name(as_field(name), taken)
            taken.add(fields[name].casefold())
    return fields
