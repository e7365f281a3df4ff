"""`diarize train`: fitting a prior."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from diarizer.output.console import note
from diarizer.prior import as_prior


def train(
    speech: Path,
    nonspeech: Path | None = None,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    more_voices: Path | None = None,
    conversations: Annotated[list[Path] | None, Parameter(negative=())] = None,
    calibrate_on: Annotated[list[Path] | None, Parameter(negative=())] = None,
    known_voices: Annotated[list[Path] | None, Parameter(negative=())] = None,
    match_rule_only: Annotated[bool, Parameter(negative=())] = False,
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
    known_voices
        A folder of people who are each in several recordings, as PERSON/ANY.wav, to calibrate the match rule. Give it again for another kind.
    match_rule_only
        Train only the part that recognizes voices, and keep the rest of the prior and its enrolled voices.
    keep_enrolled
        Keep the mixtures that enrolled voices depend on, so that they work under the new prior too.
    prior
        With either of those two, the prior to keep them from, if not the one that ships.
    credit
        Whose data it is; kept in the file.
    """
    from diarizer.training.prior import train_prior, with_new_match_rule

    if not output.resolve().parent.is_dir() or output.is_dir():
        raise ValueError(f"cannot write {output}: it must be a file in an existing folder")
    if match_rule_only:
        if nonspeech or conversations or calibrate_on:
            raise ValueError(
                "--match-rule-only learns from voices alone; leave out the other sounds and conversations"
            )
        renewed = with_new_match_rule(
            as_prior(prior), speech, note, more_voices=more_voices, known_voice_folders=known_voices or ()
        )
        return replace(renewed, credit=credit or renewed.credit).save(output)
    if nonspeech is None:
        raise ValueError("give a folder of speech and one of other sounds; see --help")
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
        known_voice_folders=known_voices or (),
        enrolled_under=as_prior(prior) if keep_enrolled else None,
    ).save(output)
