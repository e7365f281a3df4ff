"""The `diarize` command. Each subcommand is a module of this package."""

import gc
from importlib.metadata import version
from pathlib import Path

from cyclopts import App, Group, Parameter

from diarizer.cli.convert import convert
from diarizer.cli.enroll import enroll
from diarizer.cli.extract import extract
from diarizer.cli.identify import identify
from diarizer.cli.link import link
from diarizer.cli.locate import locate
from diarizer.cli.run import run
from diarizer.cli.score import score
from diarizer.cli.separate import separate
from diarizer.cli.serve import serve
from diarizer.cli.stats import stats
from diarizer.cli.stream import stream
from diarizer.cli.train import train
from diarizer.cli.voices import voices_app
from diarizer.corpus.jobs import STANDARD_STREAM
from gmmspec.console import run_command


def _refuse_hyphen_as_path(_: object, value: object) -> None:
    if isinstance(value, Path) and str(value) == STANDARD_STREAM:
        raise ValueError("It takes a path, not standard input or output.")


app = App(
    name="diarize",
    version=lambda: version("gmmspec"),
    default_parameter=Parameter(negative=(), validator=_refuse_hyphen_as_path),
)
_RESULTS, _VOICES, _ARRAYS, _LIVE, _ACCURACY = map(
    Group.create_ordered,
    ("Working on results", "Known voices", "Microphone arrays", "Live sound", "Scoring and training"),
)
app.default(run)
app.command(convert, group=_RESULTS)
app.command(extract, group=_RESULTS)
app.command(stats, group=_RESULTS)
app.command(enroll, group=_VOICES)
app.command(identify, group=_VOICES)
app.command(link, group=_VOICES)
voices_app.group = _VOICES
app.command(voices_app)
app.command(locate, group=_ARRAYS)
app.command(separate, group=_ARRAYS)
app.command(serve, group=_LIVE)
app.command(stream, group=_LIVE)
app.command(score, group=_ACCURACY)
app.command(train, group=_ACCURACY)
app["--help"].group = app["--version"].group = Group.create_ordered("About")


def main() -> None:
    gc.freeze()  # What the imports made lives to the end. Searching it for garbage would slow a short run by a tenth.
    run_command("diarize", app, hyphen=STANDARD_STREAM)
