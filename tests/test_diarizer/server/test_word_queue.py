"""The queue for words, with a fake recognizer. Nothing here depends on the clock."""

import asyncio
from contextlib import ExitStack
from functools import wraps

import numpy as np

from diarizer.audio import RATE
from diarizer.live.session import LiveTurn
from diarizer.result import Word
from diarizer.server import stream_words
from diarizer.server.pace import Pace
from diarizer.server.stream_words import StreamWords
from diarizer.server.word_queue import WordQueue
from diarizer.transcription.tape import Clip, Window


class Fake:
    """It hears one word in each clip: the second at which that starts."""

    def __init__(self):
        self.windows, self.languages, self.language_samples = [], [], []
        self.may_work = asyncio.Event()
        self.may_work.set()

    async def language_of(self, sound):
        self.language_samples.append(len(sound) / RATE)
        return "en" if len(sound) > RATE else "cy"

    async def hear(self, window, language):
        self.windows.append((window.clips[0].speaker, [clip.first // RATE for clip in window.clips]))
        self.languages.append(language)
        await self.may_work.wait()
        if window.clips[0].speaker == "broken":
            raise RuntimeError("out of order")
        placed = zip(window.places(), window.clips, strict=True)
        return window.utterances(
            Word(place / RATE, place / RATE + 0.3, f" {clip.first // RATE}") for place, clip in placed
        )


def with_queue(test):
    """The test gets a running queue of 60 s, its recognizer, and a way to open lanes."""

    async def run():
        fake = Fake()
        queue = WordQueue(fake, 60, print)
        running = asyncio.create_task(queue.run())
        with ExitStack() as stack:

            def open_lane(is_live=True, language="en"):
                lane = stack.enter_context(queue.lane(language))
                lane.is_live = is_live
                return lane

            await asyncio.wait_for(test(queue, fake, open_lane), 60)
        running.cancel()

    @wraps(test)
    def wrapper():
        asyncio.run(run())

    del wrapper.__wrapped__  # Or pytest would look for fixtures.
    return wrapper


def speech(speaker, start, seconds=20):
    return Window((Clip(speaker, start * RATE, np.zeros(int(seconds * RATE), np.float32)),))


async def outcomes(answers):
    return [
        each.skipped or " ".join(said.text for said in each.said) for each in await asyncio.gather(*answers)
    ]


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


@with_queue
async def test_waiting_turns_share_a_window_only_within_a_stream(queue, fake, open_lane):
    one, other = open_lane(), open_lane()
    turns = [("a", 0, 10), ("b", 10, 2), ("a", 12, 10), ("a", 24, 10), ("a", 36, 1), ("b", 40, 2)]
    answers = [one.add(speech(*turn)) for turn in turns] + [other.add(speech("a", 50, 1))]
    assert await outcomes(answers) == ["0", "10", "12", "24", "36", "40", "50"]
    assert fake.windows == [("a", [0, 10, 12]), ("a", [50]), ("a", [24, 36, 40])]


@with_queue
async def test_live_streams_take_turns_and_leave_every_fourth_window_to_uploads(queue, fake, open_lane):
    lanes = {"U": open_lane(False), "V": open_lane(False), **{name: open_lane() for name in "abc"}}
    await outcomes([lane.add(speech(name, 20 * n)) for name, lane in lanes.items() for n in range(3)])
    assert "".join(speaker for speaker, _ in fake.windows) == "abcUabcVabcUVUV"


@with_queue
async def test_a_live_stream_that_overflows_loses_only_its_own_oldest_speech(queue, fake, open_lane):
    busy, calm = open_lane(), open_lane()
    answers = [calm.add(speech("a", 0)), *(busy.add(speech("b", 20 * n)) for n in range(5))]
    assert queue.figures()["waiting_speech_seconds"] == 80
    assert await outcomes(answers) == ["0", "overload", "overload", "40", "60", "80"]
    assert queue.figures() == {
        "waiting_turns": 0,
        "waiting_speech_seconds": 0,
        "windows_total": 4,
        "failed_windows_total": 0,
        "transcribed_seconds_total": 80,
        "skipped_seconds_total": 40,
    }


@with_queue
async def test_a_recording_is_held_back_and_loses_nothing(queue, fake, open_lane):
    lane, answers = open_lane(is_live=False), []

    async def send():
        for n in range(10):
            answers.append(lane.add(speech("a", 20 * n)))
            await lane.room()

    fake.may_work.clear()
    sending = asyncio.create_task(send())
    await settle()
    assert (len(answers), sending.done()) == (5, False)
    fake.may_work.set()
    await sending
    assert await outcomes(answers) == [str(20 * n) for n in range(10)]


@with_queue
async def test_shutdown_lets_a_held_recording_go_on(queue, fake, open_lane):
    fake.may_work.clear()
    lane = open_lane(is_live=False)
    answers = [lane.add(speech("a", 20 * n)) for n in range(5)]
    held = asyncio.create_task(lane.room())
    await settle()
    assert not held.done()
    lane.stop_holding()
    await held
    answers.append(lane.add(speech("a", 100)))
    fake.may_work.set()
    assert await outcomes(answers) == ["0", "shutdown", "shutdown", "60", "80", "100"]


@with_queue
async def test_a_client_that_leaves_takes_its_work_with_it(queue, fake, open_lane):
    fake.may_work.clear()
    with queue.lane("en") as leaving:
        first, *_ = [leaving.add(speech("gone", 20 * n)) for n in range(3)]
        await settle()
        first.cancel()
    fake.may_work.set()
    assert await outcomes([open_lane().add(speech("a", 0))]) == ["0"]
    assert fake.windows == [("gone", [0]), ("a", [0])]


@with_queue
async def test_a_failure_costs_one_window(queue, fake, open_lane):
    lane = open_lane()
    assert await outcomes([lane.add(speech("broken", 0)), lane.add(speech("a", 20))]) == ["failure", "20"]
    assert queue.figures()["failed_windows_total"] == 1


@with_queue
async def test_the_language_is_settled_only_by_enough_speech(queue, fake, open_lane):
    lane = open_lane(language=None)
    for start, seconds in [(0, 0.5), (2, 4), (10, 6), (20, 0.5)]:
        await lane.add(speech("a", start, seconds))
    await open_lane(language="de").add(speech("a", 0))
    assert fake.language_samples == [0.5, 4.5, 10.5]
    assert fake.languages == ["cy", "en", "en", "en", "de"]


async def stream_of_five_turns(lane, sent):
    """They come while the recognizer is stuck on the first."""

    async def send(kind, **fields):
        sent.append((kind, fields["start"], fields["end"], fields.get("reason") or fields["text"]))

    words = StreamWords(lane, 0.9, send)
    for n in range(5):
        words.add_sound(np.zeros(25 * RATE, np.float32))
        words.add_pieces(
            [LiveTurn(25 * n + 1.5, 25 * n + 21, "a", None, 1.0)], 25 * n + 23, is_recording=False
        )
        await words.room()
        await settle()
    words.end()
    return words


@with_queue
async def test_a_live_stream_never_waits_and_is_told_of_each_turn(queue, fake, open_lane):
    fake.may_work.clear()
    words = await stream_of_five_turns(open_lane(), sent := [])
    assert sent == [("skipped", 26.5, 46, "overload")]
    fake.may_work.set()
    assert [said.text for said in await words.heard()] == ["1", "51", "76", "101"]
    assert sent[1:] == [("words", start + 0.5, start + 20, str(start)) for start in (1, 51, 76, 101)]


def test_shutdown_does_not_wait_for_a_stuck_recognizer(monkeypatch):
    monkeypatch.setattr(stream_words, "_SHUTDOWN_SECONDS", 0)

    @with_queue
    async def run(queue, fake, open_lane):
        fake.may_work.clear()
        words = await stream_of_five_turns(open_lane(), sent := [])
        words.hurry()
        assert await words.heard() == []
        assert [event[-1] for event in sent] == ["overload", *["shutdown"] * 4]

    run()


def test_a_recording_is_told_from_live_sound():
    now = 0
    recording, stalled, head_start = (Pace(lambda: now) for _ in range(3))
    assert recording.is_recording(10) and head_start.is_recording(10)
    with recording.holding(), stalled.holding():
        now = 100
    assert recording.is_recording(11)
    assert not stalled.is_recording(100)
    assert not head_start.is_recording(110)
