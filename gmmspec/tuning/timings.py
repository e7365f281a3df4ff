"""A measurement, and the reviewable text form in which measurements are shared."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from functools import cache
from importlib import resources
from math import inf
from pathlib import Path

from gmmspec.files import FilePath, atomic_write
from gmmspec.tuning.problem import Problem

_FORMAT, _VERSION = "gmmspec timings", 1


@dataclass(frozen=True)
class Timing:
    """The seconds that one variant took on one problem, or the reason why it could not run."""

    backend: str
    device: str
    family: str
    threads: int
    template_version: int
    form: str  # The kernel's name.
    dtype: str
    components: int
    dimensions: int
    frames: int
    separated: bool
    variant: str
    seconds: float | None
    error: str | None
    measured_at: str

    @property
    def problem(self) -> Problem:
        return Problem(self.form, self.dtype, self.components, self.dimensions, self.frames, self.separated)

    def is_sound(self) -> bool:
        sizes = (self.threads, self.template_version, self.components, self.dimensions, self.frames)
        names = (
            self.backend,
            self.device,
            self.family,
            self.form,
            self.dtype,
            self.variant,
            self.measured_at,
        )
        timed = isinstance(self.seconds, float | int) and 0 < self.seconds < inf and self.error is None
        return (
            all(isinstance(size, int) and 0 < size < 2**63 for size in sizes)
            and all(isinstance(name, str) for name in names)
            and isinstance(self.separated, bool)
            and (timed or (self.seconds is None and isinstance(self.error, str)))
        )


def fastest_first(timings: Iterable[Timing]) -> list[tuple[float, str]]:
    """The seconds and the name of each variant that ran."""
    return sorted((timing.seconds, timing.variant) for timing in timings if timing.seconds)


def write_timings(path: FilePath, timings: Iterable[Timing]) -> None:
    """Write JSON with one timing to a line, so that a diff shows what changed."""
    columns = json.dumps([field.name for field in fields(Timing)])
    rows = ",\n".join(json.dumps(list(asdict(timing).values())) for timing in timings)
    text = f'{{"format": "{_FORMAT}", "version": {_VERSION},\n"columns": {columns},\n"rows": [\n{rows}\n]}}\n'
    with atomic_write(path) as file:
        file.write(text.encode())


def read_timings(path: FilePath) -> list[Timing]:
    """Read what `write_timings` wrote."""
    try:
        document = json.loads(Path(path).read_bytes())
        if document["format"] != _FORMAT:
            raise ValueError(f"its format is {document['format']!r}")
        if document["version"] > _VERSION:
            raise ValueError(f"it has version {document['version']}; upgrade gmmspec")
        timings = [Timing(**dict(zip(document["columns"], row, strict=True))) for row in document["rows"]]
        for number, timing in enumerate(timings, 1):
            if not timing.is_sound():
                raise ValueError(f"row {number} holds an impossible value")
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"cannot read {path} as exported timings: {error}") from error
    return timings


@cache
def shipped_timings() -> list[Timing]:
    """The results in `variants_db/`."""
    folder = Path(str(resources.files("gmmspec.variants_db")))
    # Every process reads them, so the checks of `read_timings` are left to the tests.
    documents = (json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json")))
    return [Timing(*row) for document in documents for row in document["rows"]]
