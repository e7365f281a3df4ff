"""The streaming diarizer."""

import tracemalloc
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import resample_poly
from scoring import fair_der, read_reference
from support import EXAMPLE, sound_of

from diarizer import Pipeline, Stream, Voices, diarize
from diarizer.live import memory
from diarizer.live.session import Session, advance

RATE = 16_000
REFERENCE = read_reference(EXAMPLE)


@cache
def pcm():
    return (sound_of(EXAMPLE) * 32767).astype("<i2")


def run(pieces, **options):
    stream = Stream(**options)
    return [turn for piece in pieces for turn in stream.feed(piece)] + stream.flush(), stream.finish()


def spans(turns):
    return [(turn.start, turn.end) for turn in turns]


def test_turns_come_within_two_seconds_and_the_final_answer_is_the_offline_one():
    stream, live = Stream(), []
    for fed, piece in enumerate(np.array_split(pcm(), range(1600, len(pcm()), 1600)), 1):
        live += (new := stream.feed(piece))
        assert all(fed / 10 - turn.end <= 2.11 for turn in new)
    live += stream.flush()
    final = stream.finish()
    assert all(a.start < a.end <= b.start for a, b in pairwise(live))
    assert fair_der(REFERENCE, replace(final, turns=tuple(live))) < 0.06
    assert spans(final) == spans(diarize(pcm(), sample_rate=RATE))
    # Labels stay put: most of what was said under each is still under it.
    kept = sum(
        t.end - t.start
        for t in live
        if any(f.speaker == t.speaker and f.start < t.end <= f.end for f in final)
    )
    assert kept > 0.9 * sum(final.speaking_time().values())


@pytest.mark.parametrize("offset", np.arange(10) / 20)
@pytest.mark.slow
def test_the_third_speaker_gets_a_label_of_her_own_wherever_the_steps_begin(offset):
    stream = Stream()
    live = stream.feed(pcm()[round(offset * RATE) : 36 * RATE]) + stream.flush()
    earlier = {turn.speaker for turn in live if turn.end + offset < 23.5}
    hers = Counter()
    for turn in live:
        if turn.speaker not in earlier:
            hers[turn.speaker] += max(min(turn.end + offset, 34.1) - max(turn.start + offset, 24), 0)
    assert max(hers.values(), default=0) > 8.5  # She speaks for 10 s.


@pytest.mark.parametrize("version", [1, 2])
def test_priors_of_earlier_formats_tell_speakers_apart_live(version):
    sound = np.convolve(sound_of(EXAMPLE), [1, -0.8])[: 23 * RATE]  # As the stored priors heard it.
    live, _ = run([sound], prior=Path(__file__).parents[2] / "stored" / f"prior-{version}.npz")
    first, second = (
        Counter(turn.speaker for turn in live if start < turn.start < start + 10).most_common(1)[0][0]
        for start in (1, 13)
    )
    assert first != second


@cache
def first_seconds():
    return run([pcm()[: 14 * RATE]])


@settings(max_examples=6)
@given(st.lists(st.integers(0, 28 * RATE), max_size=30))
def test_how_the_bytes_are_cut_changes_nothing(cuts):
    content = pcm()[: 14 * RATE].tobytes()
    assert run(content[a:b] for a, b in pairwise([0, *sorted(cuts), None])) == first_seconds()


def test_another_rate_and_two_channels():
    sound = resample_poly(pcm()[: 14 * RATE] / 32768, 441, 160)
    live, final = run(np.array_split(np.column_stack([sound, -sound]), 1400), sample_rate=44_100, channels=2)
    assert final.duration == pytest.approx(14, abs=0.02)
    np.testing.assert_allclose(spans(final), spans(first_seconds()[1]), atol=0.15)
    assert live[-1].end == pytest.approx(first_seconds()[0][-1].end, abs=0.15)


@pytest.mark.parametrize("length", [0, 1, 159, 160, 400, 8000, 8160, 30_000])
@pytest.mark.parametrize("value", [0, np.nan, "noise"])
def test_no_speech_gives_no_turns(length, value):
    sound = (
        np.random.default_rng(0).normal(0, 0.1, length) if value == "noise" else np.full(length, value, "f")
    )
    live, final = run([sound])
    assert (live, final.turns, final.duration) == ([], (), length // 160 / 100)


def test_refusals():
    with pytest.raises(ValueError, match="whole number of hertz"):
        Stream(16.0)
    with pytest.raises(ValueError, match=r"shape \(samples, 2\)"):
        Stream(channels=2).feed(np.zeros(100))
    (stream := Stream()).finish()
    with pytest.raises(ValueError, match="has ended"):
        stream.feed(np.zeros(100))


def test_a_stream_hears_nothing_of_the_others_in_its_batch():
    sounds = [
        pcm()[: 14 * RATE] / 32768,
        1e6 * np.random.default_rng(0).normal(size=14 * RATE),
        pcm()[20 * RATE :][: 14 * RATE] / 1e6,
    ]

    def heard(order):
        sessions = [Session(Pipeline()) for _ in order]
        for session, index in zip(sessions, order, strict=True):
            session.add(sounds[index].astype("f"))
        return [turn[:3] for _ in range(27) for turn in advance(sessions)[order.index(0)]]

    assert heard([1, 0, 1]) == heard([2, 0]) == heard([0]) != []


def test_enrolled_names(tmp_path):
    Voices(tmp_path).add("Ada", [pcm()[82 * RATE : 91 * RATE], pcm()[112 * RATE : 121 * RATE]], RATE)
    live, final = run([pcm()[: 44 * RATE]], voices=tmp_path)
    named = [turn for turn in live if turn.name == "Ada"]
    assert sum(turn.end - turn.start for turn in named) > 18
    assert all(11 < turn.start < 24 or turn.start > 34 for turn in named)
    assert final.speakers[1] == "Ada"


@pytest.mark.slow
def test_a_stream_that_outlasts_its_memory_keeps_its_speakers_and_its_size(monkeypatch):
    monkeypatch.setattr(memory, "CAPACITY", 9000)
    stream, held, length = Stream(), [], len(pcm()) / RATE
    stream.feed(pcm())
    tracemalloc.start()
    for _ in range(2):
        stream.feed(pcm())
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    reference = REFERENCE.empty()
    for span, _, name in REFERENCE.itertracks(yield_label=True):
        for round_ in range(3):
            reference[type(span)(span.start + round_ * length, span.end + round_ * length)] = name
    assert held[1] - held[0] < 100_000  # The spectrogram of one round has 1,700,000.
    assert fair_der(reference, stream.finish()) < 0.03
