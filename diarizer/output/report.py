"""One self-contained page with the sound, the result and the editor."""

import base64
import hashlib
import io
import json
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable

import av
import jinja2

from diarizer.audio import RATE, read_audio
from diarizer.audio.samples import as_frame
from diarizer.output.pictures import COLOURS
from diarizer.result import Result

EDITOR = resources.files("diarizer.output") / "editor"
_MOST_HOURS = 24  # Browsers refuse a page much larger than this makes it.


def _compressed_sound(result: Result) -> bytes:
    """Opus in WebM, which every current browser plays, on the very timeline that was diarized."""
    assert result.sound is not None
    output, samples = io.BytesIO(), 0
    with av.open(output, "w", "webm") as container:
        options = {"application": "voip", "compression_level": "1", "frame_duration": "60"}
        stream = container.add_stream("libopus", rate=RATE, layout="mono", options=options)
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = 24_000 if result.duration < 3600 else 14_000
        for chunk in read_audio(*result.sound, quietly=True):
            frame = as_frame(chunk.clip(-1, 1), RATE, "mono")
            frame.pts = samples
            samples += len(chunk)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return output.getvalue()


@cache
def _modules() -> dict[str, str]:
    """The editor's scripts as an import map holds them. A module in a data URL has no folder, so they go by bare names."""
    modules = {}
    for name, source in scripts_in(EDITOR).items():
        coded = base64.b64encode(source.replace('from "./', 'from "').encode()).decode()
        modules[name] = f"data:text/javascript;base64,{coded}"
    return modules


def scripts_in(folder: Traversable) -> dict[str, str]:
    files = sorted(
        (file for file in folder.iterdir() if file.name.endswith(".js")), key=lambda file: file.name
    )
    return {file.name: file.read_text(encoding="utf-8") for file in files}


def page_from(folder: Traversable, template: str, **values: object) -> str:
    """The template may include the editor's markup and style."""
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader([str(folder), str(EDITOR)]), autoescape=True)
    return pages.get_template(template).render(colours=COLOURS, **values)


def report(result: Result, document: dict[str, object]) -> str:
    if result.duration > _MOST_HOURS * 3600:
        raise ValueError(f"a report holds at most {_MOST_HOURS} hours of sound; choose another format")
    sound = b"" if result.sound is None else _compressed_sound(result)
    return page_from(
        EDITOR,
        "report.html",
        name=result.name,
        document=document,
        # A browser keeps the edits under it, so they fit whatever file holds this very result.
        identity=hashlib.sha256(json.dumps(document).encode()).hexdigest()[:32],
        sound=base64.b64encode(sound).decode(),
        modules=_modules(),
    )
