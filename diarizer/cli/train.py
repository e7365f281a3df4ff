"""`diarize train`: fitting a prior."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from diarizer.output.console import note
from diarizer.prior import as_prior


def train(
    speech: Path,
    nonspeech: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    more_voices: Path | None = None,
    conversations: Annotated[list[Path] | None, Parameter(negative=())] = None,
    calibrate_on: Annotated[list[Path] | None, Parameter(negative=())] = None,
    keep_enrolled: Annotated[bool, Parameter(negative=())] = False,
    prior: Path | None = None,
    credit: str = "",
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
    more_voices
        A folder of further speakers, whose recordings may be less clean.
    conversations
        A folder of recordings, each beside its RTTM file, to fit the rules to. Give it again for another kind.
    calibrate_on
        Another such folder, which only adjusts a few weights of the merge rule and the confidence.
    keep_enrolled
        Keep the mixture that enrolled voices depend on, so that they work under the new prior too.
    prior
        With --keep-enrolled, the prior that they were enrolled under, if not the one that ships.
    credit
        Whose data it is; kept in the file.
    """
    from diarizer.training.prior import train_prior

    if not output.resolve().parent.is_dir() or output.is_dir():
        raise ValueError(f"cannot write {output}: it must be a file in an existing folder")
    if prior and not keep_enrolled:
        raise ValueError("--prior names the prior whose enrolled voices to keep, so it needs --keep-enrolled")
    train_prior(
        speech,
        nonspeech,
        credit,
        note,
        more_voices=more_voices,
        conversation_folders=conversations or (),
        calibration_folders=calibrate_on or (),
        enrolled_under=as_prior(prior) if keep_enrolled else None,
    ).save(output)
