"""`diarize voices`: listing and removing enrolled voices."""

from cyclopts import App

from diarizer.cli.common import VoicesFolder
from diarizer.output.console import print_text
from diarizer.output.formats import spreadsheet_cell
from diarizer.recognition.store import Voices

voices_app = App(name="voices", help="List or remove enrolled voices.")


@voices_app.command(name="list")
def list_(*, voices: VoicesFolder) -> None:
    """Print each name and its seconds of speech."""
    print_text(
        "".join(
            f"{spreadsheet_cell(name)}\t{seconds:.1f}\n" for name, seconds in Voices(voices).seconds().items()
        )
    )


@voices_app.command
def remove(name: str, /, *, voices: VoicesFolder) -> None:
    """Delete all that is stored of a speaker."""
    Voices(voices).remove(name)
