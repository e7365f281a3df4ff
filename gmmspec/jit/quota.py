"""The share of the processor that a container may use, which Linux keeps in its control groups."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from math import ceil
from pathlib import Path, PurePosixPath

# In version 2 and in version 1. Together, their words are the microseconds of work allowed, and the period for that.
_LIMIT_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def _group_folders(root: Path) -> Iterator[Path]:
    """This process's groups and all above them. A container sees its own group at the top, whatever its full path is."""
    for line in (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            top, group = (
                root / "sys/fs/cgroup" / ("cpu" if controllers else ""),
                PurePosixPath(path.lstrip("/")),
            )
            yield from (top / each for each in (group, *group.parents))


def _limits_in(folder: Path) -> Iterator[int]:
    for names in _LIMIT_FILES:
        with suppress(OSError):
            work, period = " ".join((folder / name).read_text() for name in names).split()
            if work.isdecimal():  # Otherwise it is "max" or -1, for no limit.
                yield ceil(int(work) / int(period))


@cache
def cores_of_quota(root: Path = Path("/")) -> int | None:
    """The tightest quota, rounded up to whole cores. None without any, as on other systems."""
    try:
        return min((limit for folder in _group_folders(root) for limit in _limits_in(folder)), default=None)
    except (OSError, ValueError):
        return None
