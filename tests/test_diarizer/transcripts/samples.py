"""Writing small transcripts, and looking at the lines that are read from them."""

from diarizer.transcripts.lines import text_of


def texts(lines):
    return [text_of(line) for line in lines]


def spans(lines):
    return [(piece.start, piece.end) for line in lines for piece in line]


def labels(lines):
    return [getattr(line, "label", None) for line in lines]


def vtt(*cues):
    times = (f"00:{2 * n:02}.000 --> 00:{2 * (n + 1):02}.000" for n in range(len(cues)))
    return "WEBVTT\n\n" + "".join(f"{time}\n{cue}\n\n" for time, cue in zip(times, cues, strict=True))


def srt(*cues):
    times = (f"00:00:{2 * n:02},000 --> 00:00:{2 * (n + 1):02},000" for n in range(len(cues)))
    return "".join(
        f"{n}\n{time}\n{cue}\n\n" for n, (time, cue) in enumerate(zip(times, cues, strict=True), 1)
    )


def word(text, start, end, key="word"):
    return {key: text, "start": start, "end": end}


YOUTUBE = "\n".join(
    [
        "WEBVTT\nKind: captions\nLanguage: en\n",
        "00:00:00.200 --> 00:00:01.990 align:start position:0%\n \nthe<00:00:00.600><c> pump</c><00:00:01.100><c> failed</c>\n",
        "00:00:01.990 --> 00:00:02.000 align:start position:0%\nthe pump failed\n \n",
        "00:00:02.000 --> 00:00:02.990 align:start position:0%\nthe pump failed\nyes\n",
        "00:00:02.990 --> 00:00:03.000 align:start position:0%\nyes\n \n",
        "00:00:03.000 --> 00:00:03.990 align:start position:0%\nyes\nyes\n",
        "00:00:03.990 --> 00:00:04.000 align:start position:0%\n \n \n",
        "00:00:09.000 --> 00:00:10.000 align:start position:0%\n \nyes<00:00:09.400><c> twice</c>\n",
    ]
)
