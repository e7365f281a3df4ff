"""Training a whole prior from folders of sound."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from diarizer.audio import RATE, sound_files
from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.prior import Prior, as_prior, match_rule_of
from diarizer.result import Turn
from diarizer.segmentation.speech import find_speech
from diarizer.training.background import train_universal_background
from diarizer.training.clips import beginning_of, known_voice_files
from diarizer.training.confidence import outcome, with_fitted_confidence
from diarizer.training.conversations import crowd, introductions, varied_conversations
from diarizer.training.detector import train_detector
from diarizer.training.labelled import Conversation, Labelled, labelled, read_conversations, references
from diarizer.training.match_rule import train_match_rule
from diarizer.training.merge_rule import PLAIN_MERGE_RULE, fit_merge_rule, trace
from diarizer.training.speech_rule import PLAIN_SPEECH_RULE, train_speech_rule
from diarizer.training.voice_space import Take, simulate_takes, train_voice_space
from gmmspec import Array

_LEAST_FILES, _LEAST_SECONDS = 8, 6
# More adds little, and these bound the time and the memory.
_MOST_FILES, _MOST_SECONDS, _MOST_SECONDS_IN_ALL = 1000, 120, 40_000
_EXCERPT = 40 * RATE  # Of each speech file, for the detector and the universal background.
_MOST_SIMULATED, _LONGEST_SIMULATED, _LEAST_CROWD = 240, 400, 15
_MOST_CONVERSATION_HOURS = 100


def _sounds(folder: Path, least_seconds: float, rng: np.random.Generator) -> list[Array]:
    paths, sounds = sound_files(folder), []
    chosen = np.sort(rng.permutation(len(paths))[:_MOST_FILES])
    most_samples = RATE * min(_MOST_SECONDS, _MOST_SECONDS_IN_ALL // max(len(chosen), 1))
    for index in chosen:
        sound = beginning_of(paths[index], most_samples)
        if len(sound) >= least_seconds * RATE and sound.std() > 0:
            sounds.append(sound / sound.std())
    return sounds


def _conversations(folders: Sequence[Path]) -> list[Conversation]:
    for folder, count in Counter(folder.resolve() for folder in folders).items():
        if count > 1:
            raise ValueError(f"{folder} is named {count} times as a folder of conversations; name it once")
    # A fault in any of the references shows before hours of sound are read.
    turns = {str(folder): references(folder) for folder in folders}
    found, frames = [], 0
    for conversation in chain.from_iterable(read_conversations(*each) for each in turns.items()):
        found.append(conversation)
        if (frames := frames + len(conversation.spectrogram)) > _MOST_CONVERSATION_HOURS * 3600 * FRAME_RATE:
            raise ValueError(
                f"give at most {_MOST_CONVERSATION_HOURS} hours of conversations; a few are enough"
            )
    return found


def _simulated(
    rng: np.random.Generator, voices: dict[str, Array], others: Sequence[Array]
) -> Iterator[Conversation]:
    def heard(kind: str, sound: Array, turns: list[Turn]) -> Conversation:
        return Conversation(kind, Spectrogram([sound]), turns)

    count = min(4 * len(voices), _MOST_SIMULATED)
    for sound, turns in varied_conversations(rng, voices, others, count, _LONGEST_SIMULATED):
        yield heard("simulated", sound, turns)
    for sound, turns in introductions(rng, voices, others, count // 5):
        yield heard("simulated introductions", sound, turns)
    if len(voices) >= _LEAST_CROWD:
        yield heard("simulated crowds", *crowd(rng, voices, others, _LEAST_CROWD, "near"))
        yield heard("simulated crowds", *crowd(rng, voices, others, 30, "far"))
        yield heard("simulated crowds", *crowd(rng, voices, others, 45, "near"))


def _examples(
    prior: Prior,
    given: Sequence[Conversation],
    voices: Sequence[Array],
    takes: list[Take],
    others: Sequence[Array],
    rng: np.random.Generator,
) -> list[Labelled]:
    """The given conversations and simulated ones, embedded.

    A voice space tells its own training voices apart far better than it does new ones. So the simulated
    conversations take a third of the voices, and are embedded in a space that is trained on the rest.
    """
    sources = sorted({take.source for take in takes})
    held_out = set(rng.permutation(sources)[: len(sources) // 3].tolist())
    space_of_rest, _ = train_voice_space([take for take in takes if take.source not in held_out])
    simulated = _simulated(rng, {str(number): voices[number] for number in sorted(held_out)}, others)
    with_spaces = chain(
        ((each, prior.voice) for each in given), ((each, space_of_rest) for each in simulated)
    )
    found = (labelled(each, find_speech(each.spectrogram, prior), space) for each, space in with_spaces)
    return [each for each in found if each]


def _check_folders(*folders: Path | None) -> None:
    for folder in folders:
        if folder is not None and not folder.is_dir():
            raise ValueError(f"{folder} is not a folder")


def _further_voices(folder: Path | None, rng: np.random.Generator) -> list[Array]:
    further = [] if folder is None else _sounds(folder, _LEAST_SECONDS, rng)
    if folder is not None and not further:
        raise ValueError(f"{folder} holds no sound files of {_LEAST_SECONDS} s or more")
    return further


def _takes(folder: Path, speech: list[Array], further: list[Array], rng: np.random.Generator) -> list[Take]:
    takes = simulate_takes(speech + further, rng, with_unusual=True)
    if len({take.source for take in takes if take.source < len(speech)}) < _LEAST_FILES:
        raise ValueError(
            f"{folder} must hold {_LEAST_FILES} or more files of speech, each at least {_LEAST_SECONDS} s long"
        )
    return takes


def takes_of(speech_folder: Path, more_voices: Path | None) -> list[Take]:
    """The voices of the folders that `train_prior` describes, in simulated rooms and on the telephone."""
    _check_folders(speech_folder, more_voices)
    rng = np.random.default_rng(0)
    return _takes(
        speech_folder, _sounds(speech_folder, _LEAST_SECONDS, rng), _further_voices(more_voices, rng), rng
    )


def with_new_match_rule(
    prior: Prior,
    speech_folder: Path,
    announce: Callable[[str], None],
    *,
    more_voices: Path | None = None,
    known_voice_folders: Sequence[Path] = (),
) -> Prior:
    """The same prior in all else, with the same enrolled voices. The arguments are those of `train_prior`."""
    known_voices = list(map(known_voice_files, known_voice_folders))
    announce("simulating rooms")
    takes = takes_of(speech_folder, more_voices)
    return replace(
        prior, match_rule=train_match_rule(prior, takes, known_voices, match_rule_of(prior), announce)
    )


def train_prior(
    speech_folder: Path,
    other_folder: Path,
    credit: str,
    announce: Callable[[str], None],
    *,
    more_voices: Path | None = None,
    conversation_folders: Sequence[Path] = (),
    calibration_folders: Sequence[Path] = (),
    known_voice_folders: Sequence[Path] = (),
    enrolled_under: Prior | None = None,
) -> Prior:
    """Fit every part of a prior.

    Args:
        speech_folder: Each file holds one speaker, recorded cleanly.
        other_folder: Sounds without speech.
        more_voices: Further files of one speaker each, which may be less clean. The detector does not hear them.
        conversation_folders: Recordings of other voices, each with its RTTM file. Only the rules are fitted to them.
        calibration_folders: More such recordings. They only calibrate the merge rule and the confidence.
        known_voice_folders: People who are each in several recordings. They only calibrate the match rule.
        enrolled_under: Its background mixtures are kept, so that the voices enrolled under it stay valid.
    """
    _check_folders(speech_folder, other_folder, more_voices)
    rng = np.random.default_rng(0)
    announce("reading the recordings")
    known_voices = list(map(known_voice_files, known_voice_folders))
    given = _conversations([*conversation_folders, *calibration_folders])
    calibration_kinds = set(map(str, calibration_folders))
    speech, others = _sounds(speech_folder, _LEAST_SECONDS, rng), _sounds(other_folder, 0.5, rng)
    if not others:
        raise ValueError(f"{other_folder} holds no sound files")
    further = _further_voices(more_voices, rng)

    announce("simulating rooms")
    takes = _takes(speech_folder, speech, further, rng)

    announce("training the speech detector")
    excerpts = [sound[:_EXCERPT] for sound in speech]
    speech_model, other_model = mixtures = train_detector(excerpts, others, rng)
    if for_speech_rule := [each for each in given if each.kind not in calibration_kinds]:
        speech_rule = train_speech_rule(mixtures, for_speech_rule, speech, others, rng)
    else:  # Simulations alone cannot show where people put the edges of speech.
        speech_rule = as_prior(None).speech_rule or PLAIN_SPEECH_RULE

    announce("training the voice space")
    voice, usual_cepstrum = train_voice_space(takes)
    background = (
        enrolled_under.universal_background if enrolled_under else train_universal_background(excerpts)
    )
    prior = Prior(
        speech_model, other_model, voice, background, credit, PLAIN_MERGE_RULE, usual_cepstrum, speech_rule
    )

    kept = match_rule_of(enrolled_under) if enrolled_under else None
    prior = replace(prior, match_rule=train_match_rule(prior, takes, known_voices, kept, announce))

    announce("simulating conversations")
    examples = _examples(prior, given, speech + further, takes, others, rng)
    announce("fitting the merge rule")
    traces = [found for each in examples if (found := trace(each))]
    rule = fit_merge_rule(
        [each for each in traces if each.kind not in calibration_kinds],
        calibration=[each for each in traces if each.kind in calibration_kinds],
    )
    return replace(prior, merge_rule=with_fitted_confidence(rule, [outcome(each, rule) for each in examples]))
