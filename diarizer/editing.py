"""Changing a result so that its turns, words and channels stay in step."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise
from math import inf
from typing import TypeVar

from diarizer.result import Result, Turn, Utterance, Word, joined, utterance_of

AnyResult = TypeVar("AnyResult", bound=Result)
Key = TypeVar("Key")
Span = Turn | Utterance | Word

_TOUCHING = 1e-6  # Seconds. Times that were read from a file differ by their rounding.
_NEAR = 1.0  # Seconds. Words lie no further than this from the turn that they were said in.


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"a speaker's name must be some text, got {name!r}")


def speakers_in(result: Result) -> list[str]:
    """Also any who have words and no turn."""
    return list(dict.fromkeys([*result.speakers, *(said.speaker for said in result.transcript or ())]))


def check_speakers(result: Result, speakers: Iterable[str]) -> None:
    known = speakers_in(result)
    for speaker in speakers:
        if speaker not in known:
            raise ValueError(f"{result.name} has no speaker {speaker!r}; it has {', '.join(known) or 'none'}")


def _channels(result: Result, moves: Iterable[tuple[str, str]]) -> dict[str, int] | None:
    """Once speech has gone from the first speaker of each pair to the second. Whoever gets two channels has none."""
    if result.channels is None:
        return None
    found: dict[str, set[int | None]] = defaultdict(set)
    for old, new in moves:
        found[new].add(result.channel_of(old))
    return {speaker: channel for speaker, (channel, *others) in found.items() if channel and not others}


def _without_scores_of(result: AnyResult, names: set[str]) -> AnyResult:
    """A score says how well a speaker matched a name, so it goes when the two part."""
    if not result.scores:
        return result
    kept = set(result.speakers) - names
    return replace(result, scores={name: score for name, score in result.scores.items() if name in kept})


def renamed(result: AnyResult, names: Mapping[str, str]) -> AnyResult:
    turns = [replace(turn, speaker=names.get(turn.speaker, turn.speaker)) for turn in result]
    transcript = result.transcript and tuple(
        replace(said, speaker=names.get(said.speaker, said.speaker)) for said in result.transcript
    )
    channels = _channels(result, ((speaker, names.get(speaker, speaker)) for speaker in result.speakers))
    # Nobody overlaps with themselves.
    result = replace(result, turns=tuple(joined(turns, pause=0)), transcript=transcript, channels=channels)
    return _without_scores_of(result, {old for old, new in names.items() if old != new})


def _healed(turns: Sequence[Turn], speaker: str) -> tuple[Turn, ...]:
    """With that speaker's turns as one where they touch."""
    own = joined([turn for turn in turns if turn.speaker == speaker], _TOUCHING)
    others = [turn for turn in turns if turn.speaker != speaker]
    return tuple(sorted([*others, *own], key=lambda turn: turn.start))


def merged(result: AnyResult, speakers: Sequence[str], name: str) -> AnyResult:
    check_speakers(result, speakers)
    _check_name(name)
    result = renamed(result, dict.fromkeys(speakers, name))
    return replace(result, turns=_healed(result.turns, name))


def _middle(span: Span) -> float:
    return (span.start + span.end) / 2


def _cut(turn: Turn, times: Iterable[float]) -> Iterator[Turn]:
    edges = [turn.start, *(time for time in times if turn.start < time < turn.end), turn.end]
    return (replace(turn, start=start, end=end) for start, end in pairwise(edges))


def _turn_finder(turns: Sequence[Turn]) -> Callable[[str, Span], int | None]:
    """A function that gives the index of the speaker's turn that some words belong to, if the speaker has any.

    That is the nearest, because words can lie just outside the turn that gave them their speaker.
    """
    indices: dict[str, list[int]] = defaultdict(list)
    for index in sorted(range(len(turns)), key=lambda index: turns[index].start):
        indices[turns[index].speaker].append(index)

    def find(speaker: str, span: Span) -> int | None:
        own, time = indices[speaker], _middle(span)
        after = bisect_right(own, time, key=lambda index: turns[index].start)
        around = reversed(own[max(after - 1, 0) : after + 1])
        return min(
            around, key=lambda index: max(turns[index].start - time, time - turns[index].end), default=None
        )

    return find


def _split_by(said: Utterance, key_of: Callable[[str, Span], Key]) -> list[tuple[Key, Utterance]]:
    """The utterance in runs of words that have one key. Without times for its words, it stays whole."""
    runs = [(key, list(run)) for key, run in groupby(said.spaced_words(), partial(key_of, said.speaker))]
    if len(runs) < 2:
        return [(runs[0][0] if runs else key_of(said.speaker, said), said)]
    return [(key, utterance_of(words, said.speaker)) for key, words in runs]


def text_of_each_turn(result: Result) -> list[str]:
    """Words that lie in somebody else's turn, far from any of their speaker's, are in none."""
    texts: dict[int, list[str]] = defaultdict(list)
    turn_of, spoken = _turn_finder(result.turns), exclusive(result.turns)

    def is_in_a_turn(time: float) -> bool:
        begun = bisect_right(spoken, time, key=lambda turn: turn.start)
        return begun > 0 and time <= spoken[begun - 1].end

    for said in result.transcript or ():
        for index, part in _split_by(said, turn_of):
            if index is None:
                continue
            turn = result.turns[index]
            is_near = max(turn.start - part.end, part.start - turn.end) <= _NEAR
            if is_near or not is_in_a_turn(_middle(part)):
                texts[index].append(part.text)
    return [" ".join(texts[index]) for index in range(len(result))]


def reassigned(result: AnyResult, start: float, end: float, to: str, only: str | None) -> AnyResult:
    """The speech between two times goes to one speaker: all of it, or `only` that of another."""
    if not 0 <= start < end:
        raise ValueError(f"a stretch of speech cannot run from {start:g} to {end:g} s")
    _check_name(to)
    check_speakers(result, [] if only is None else [only])

    def moves(speaker: str, span: Span) -> bool:
        return only in (None, speaker) and start <= _middle(span) < end

    pieces = [
        piece for turn in result for piece in _cut(turn, (start, end) if only in (None, turn.speaker) else ())
    ]
    # Whoever corrects a result is sure of the correction.
    turns = [Turn(piece.start, piece.end, to) if moves(piece.speaker, piece) else piece for piece in pieces]
    channels = _channels(result, ((old.speaker, new.speaker) for old, new in zip(pieces, turns, strict=True)))
    piece_of = _turn_finder(pieces)

    def speaker_of(speaker: str, words: Span) -> str:
        index = piece_of(speaker, words)
        return to if moves(speaker, words if index is None else pieces[index]) else speaker

    parts = (part for said in result.transcript or () for part in _split_by(said, speaker_of))
    transcript = result.transcript and tuple(replace(part, speaker=speaker) for speaker, part in parts)
    result = replace(result, turns=_healed(turns, to), transcript=transcript, channels=channels)
    return _without_scores_of(result, set())


def with_utterance_reassigned(result: AnyResult, said: Utterance, to: str) -> AnyResult:
    """Just these words move, and with them their speaker's speech in their time."""
    _check_name(to)
    if not result.transcript or said not in result.transcript:
        raise ValueError(f"{result.name} has no such utterance: {said}")
    transcript = tuple(replace(each, speaker=to) if each == said else each for each in result.transcript)
    if said.start < said.end:
        result = reassigned(result, said.start, said.end, to, said.speaker)
    return replace(result, transcript=transcript)


def exclusive(turns: Iterable[Turn]) -> tuple[Turn, ...]:
    """One speaker at a time. Where two speak, the one who was speaking first keeps the floor."""
    kept, reached = [], -inf
    for turn in sorted(turns, key=lambda turn: (turn.start, -turn.end)):
        if turn.end > reached:
            kept.append(replace(turn, start=max(turn.start, reached)))
            reached = turn.end
    return tuple(kept)


def word_by_word(transcript: Iterable[Utterance]) -> tuple[Utterance, ...]:
    """An utterance for each word whose times are known, in the order of time."""
    parts = []
    for said in transcript:
        singles = [Utterance(word.start, word.end, said.speaker, word.text, (word,)) for word in said.words]
        parts += singles if said.spaced_words() else [said]
    return tuple(sorted(parts, key=lambda part: part.start))
