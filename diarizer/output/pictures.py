"""The timeline as a picture, and what all views of it share."""

from html import escape

from diarizer.result import Result
from diarizer.text import printable

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#8a7fd6",
    "#8c8c3a",
    "#b0704f",
    "#6b8e99",
)
TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400, 28_800)


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def timeline_svg(result: Result) -> str:
    times, left, width, lane = result.speaking_time(), 110, 620, 26
    scale, bottom = width / max(result.duration, 0.01), 10 + lane * len(times)
    step = next((step for step in TICK_SECONDS if step * scale > 60), TICK_SECONDS[-1])
    parts = []
    for second in range(0, int(result.duration) + 1, step):
        x = left + second * scale
        parts.append(f'<path d="M{x:.1f} 6V{bottom}" stroke="#ddd"/>')
        parts.append(
            f'<text x="{x:.1f}" y="{bottom + 16}" text-anchor="middle" fill="#666">{clock(second)}</text>'
        )
    for index, (speaker, seconds) in enumerate(times.items()):
        y, own = 10 + lane * index, (turn for turn in result if turn.speaker == speaker)
        bars = "".join(
            f"M{left + t.start * scale:.2f} {y}H{left + t.end * scale:.2f}v20H{left + t.start * scale:.2f}z"
            for t in own
        )
        name = escape(printable(speaker)[:14])
        parts.append(f'<text x="{left - 8}" y="{y + 15}" text-anchor="end">{name}</text>')
        parts.append(f'<path d="{bars}" fill="{COLOURS[index % len(COLOURS)]}"/>')
        share = f"{clock(seconds)}, {seconds / (sum(times.values()) or 1):.0%}"
        parts.append(f'<text x="{left + width + 10}" y="{y + 15}" fill="#666">{share}</text>')
    size = f'width="{left + width + 110}" height="{bottom + 26}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
        f'<rect {size} fill="#fff"/>{"".join(parts)}</svg>'
    )
