"""The examples in the docs, and the notebooks, run."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support import EXAMPLES, environment

ROOT = EXAMPLES.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    # The README's installing commands are what CI itself runs.
    found = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return "\n".join(block for block in found if "pip install" not in block)


@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(page, language, id=f"{page.stem}-{language}")
        for page in PAGES
        for language in ("python", "sh")
        if blocks(page, language)
    ],
)
@pytest.mark.slow
def test_examples(page, language, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    program = [sys.executable, "-c"] if language == "python" else ["bash", "-euo", "pipefail", "-c"]
    path = f"{Path(sys.executable).parent}:{environment()['PATH']}"
    options = {
        "cwd": tmp_path,
        "env": environment(PATH=path, GMMSPEC_DB=f"sqlite:///{tmp_path}/db"),
        "text": True,
    }
    done = subprocess.run([*program, blocks(page, language)], capture_output=True, **options)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_notebooks(path):
    notebook = NotebookClient(
        nbformat.read(path, 4), timeout=200, resources={"metadata": {"path": path.parent}}
    ).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
