"""The summary for a person at a terminal."""

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from diarizer.output.pictures import COLOURS, clock
from diarizer.result import Result
from diarizer.text import printable


def _lane(result: Result, speaker: str, cells: int) -> str:
    """Each cell is as dark as the speaker's share of its time."""
    edges = np.ravel([(turn.start, turn.end) for turn in result if turn.speaker == speaker])
    spoken = np.cumsum(np.diff(edges, prepend=edges[0]) * (np.arange(len(edges)) % 2))
    reached = np.interp(np.linspace(0, result.duration, cells + 1), edges, spoken)
    shares = np.diff(reached) * cells / result.duration
    return "".join("·░▒█"[level] for level in np.digitize(shares, [0.02, 0.3, 0.6]))


def show_summary(result: Result, console: Console) -> None:
    times, name = result.speaking_time(), printable(result.name)
    beside = 28 + 11 * bool(result.channels) + 11 * bool(result.scores)
    speech, cells = sum(times.values()), max(10, min(console.width - beside, 100))
    count = f"{len(times)} speaker{'s' * (len(times) != 1)}"
    console.print(
        Text.assemble((name, "bold"), f": {count}, {clock(speech)} of speech in {clock(result.duration)}")
    )
    table = Table.grid(padding=(0, 1))
    for justify in ("left", "right", "right", "left"):
        table.add_column(justify=justify, no_wrap=True)
    for index, (speaker, seconds) in enumerate(times.items()):
        colour, lane = COLOURS[index % len(COLOURS)], _lane(result, speaker, cells)
        lane = lane if console.encoding.startswith("utf") else lane.translate(str.maketrans("·░▒█", ".-=#"))
        label = Text(printable(speaker), colour)
        if channel := result.channel_of(speaker):
            label.append(f" channel {channel}", "dim")
        if result.scores and speaker in result.scores:
            label.append(f" score {result.scores[speaker]:.1f}", "dim")
        table.add_row(label, clock(seconds), f"{seconds / speech:.0%}", Text(lane, colour))
    table.add_row("", "", "", Text("0:00" + clock(result.duration).rjust(cells - 4), "dim"))
    console.print(table)
