"""Azimuth over time, as a picture."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from diarizer.arrays.music import Source
from diarizer.output.pictures import COLOURS
from gmmspec.files import atomic_write


def draw_track(path: Path, points: Sequence[tuple[float, Source]], overall: Sequence[Source]) -> None:
    """A dot for each source of each moment, and a line for each of the whole recording."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    for source in overall:
        axes.axhline(source.azimuth, color=COLOURS[1], linewidth=1, zorder=0)
    axes.scatter(
        [time for time, _ in points],
        [source.azimuth for _, source in points],
        [4 + 16 * source.strength for _, source in points],
        COLOURS[0],
        linewidths=0,
        clip_on=False,
    )
    axes.set(
        xlabel="seconds", ylabel="azimuth, degrees", xlim=(0, None), ylim=(0, 360), yticks=range(0, 361, 45)
    )
    axes.spines[["top", "right"]].set_visible(False)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)
