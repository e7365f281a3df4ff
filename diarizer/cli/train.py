"""`diarize train`: fitting a prior."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from diarizer.output.console import note


def train(
    speech: Path, nonspeech: Path, /, *, output: Annotated[Path, Parameter(alias="-o")], credit: str = ""
) -> None:
    """Train a prior for your own language or channel, to be used with --prior.

    Parameters
    ----------
    speech
        A folder of clean recordings with one speaker each. A few hundred speakers work well.
    nonspeech
        A folder of music and other sounds without speech.
    output
        The file to write.
    credit
        Whose data it is; kept in the file.
    """
    from diarizer.training.prior import train_prior

    if not output.resolve().parent.is_dir() or output.is_dir():
        raise ValueError(f"cannot write {output}: it must be a file in an existing folder")
    train_prior(speech, nonspeech, credit, note).save(output)
