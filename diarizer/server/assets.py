"""The live page and its scripts. Every address in them is relative, so that a proxy may put a prefix before it."""

from importlib import resources
from typing import NamedTuple

from diarizer.output.diarization import Diarization
from diarizer.output.report import EDITOR, page_from, scripts_in

_PAGE = resources.files("diarizer.server") / "page"
# The scripts import each other by their places in the package, so their addresses keep those.
_SCRIPT_FOLDERS = {"/scripts/server/page": _PAGE, "/scripts/output/editor": EDITOR}


class Asset(NamedTuple):
    text: str
    content_type: str


def assets(most_upload_mb: float) -> dict[str, Asset]:
    """By their paths."""
    # The page holds a blank report, so that it can export one even when the server has gone.
    blank_report = Diarization((), "", 0.0).to_text("html")
    page = page_from(_PAGE, "page.html", blank_report=blank_report, most_upload_mb=most_upload_mb)
    scripts = {"/page.js": 'import("./scripts/server/page/main.js");\n'}
    for path, folder in _SCRIPT_FOLDERS.items():
        scripts |= {f"{path}/{name}": source for name, source in scripts_in(folder).items()}
    return {"/": Asset(page, "text/html")} | {
        path: Asset(source, "text/javascript") for path, source in scripts.items()
    }
