"""Transcripts in SRT and WebVTT."""

import html
import re

from diarizer.transcripts.lines import Line, Piece

_TIME = r"(?:(\d{1,3}):)?(\d{1,3}):(\d{1,2})(?:[.,:](\d{1,6}))?"
_CUE_TIMES = re.compile(rf"\s*{_TIME}\s*-+>\s*{_TIME}(\s.*)?")
_MARKUP = re.compile(
    r"</?(?:[ibuvc]|font|ruby|rt|lang)(?:[\s.][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE
)


def subtitle_lines(text: str) -> list[Line]:
    cues: list[tuple[float, float, list[str]]] = []
    lines, skipping = [line.strip() for line in text.split("\n")], False
    for number, (before, line, after) in enumerate(
        zip(["", *lines], lines, [*lines[1:], ""], strict=False), 1
    ):
        if times := _CUE_TIMES.fullmatch(line):
            start, end = (
                int(h or 0) * 3600 + int(m) * 60 + int(s) + float(f"0.{fraction or 0}")
                for h, m, s, fraction in (times.groups()[:4], times.groups()[4:8])
            )
            cues.append((start, end, []))
            skipping = False
        elif "-->" in line and re.match(r"\d+:", line):
            raise ValueError(f"line {number} has times that cannot be read: {line[:60]!r}")
        elif not before and line:
            skipping = bool(re.match(r"(NOTE|STYLE|REGION)(\s|$)", line)) and lines[0].startswith("WEBVTT")
        is_cue_name = _CUE_TIMES.fullmatch(after) and (
            line.isdecimal() or (not before and lines[0].startswith("WEBVTT"))
        )
        if cues and not (times or skipping or is_cue_name):
            cues[-1][2].append(line)
    if not cues and text.strip() and not lines[0].startswith("WEBVTT"):
        raise ValueError("it has no times, so it is not Whisper JSON, SRT or WebVTT")
    return [[Piece(start, end, html.unescape(_MARKUP.sub("", " ".join(said))))] for start, end, said in cues]
