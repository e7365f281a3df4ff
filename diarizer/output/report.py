"""One self-contained page with the sound, the timeline and the transcript."""

import base64
import io
from importlib import resources

import av
import jinja2

from diarizer.audio import RATE, read_audio
from diarizer.audio.samples import as_frame
from diarizer.output.pictures import COLOURS, TICK_SECONDS
from diarizer.result import Result

_MOST_HOURS = 24  # Browsers refuse a page much larger than this makes it.


def _compressed_sound(result: Result) -> bytes:
    """Opus in WebM, which every current browser plays, on the very timeline that was diarized."""
    assert result.sound is not None
    output, samples = io.BytesIO(), 0
    with av.open(output, "w", "webm") as container:
        options = {"application": "voip", "compression_level": "1", "frame_duration": "60"}
        stream = container.add_stream("libopus", rate=RATE, layout="mono", options=options)
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = 24_000 if result.duration < 3600 else 14_000
        for chunk in read_audio(*result.sound, quietly=True):
            frame = as_frame(chunk.clip(-1, 1), RATE, "mono")
            frame.pts = samples
            samples += len(chunk)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return output.getvalue()


def report(result: Result, document: dict[str, object]) -> str:
    if result.duration > _MOST_HOURS * 3600:
        raise ValueError(f"a report holds at most {_MOST_HOURS} hours of sound; choose another format")
    sound = b"" if result.sound is None else _compressed_sound(result)
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(str(resources.files("diarizer.output"))), autoescape=True
    )
    data = {**document, "order": result.speakers, "colours": COLOURS, "tickSeconds": TICK_SECONDS}
    return pages.get_template("report.html").render(
        name=result.name, data=data, sound=base64.b64encode(sound).decode()
    )
