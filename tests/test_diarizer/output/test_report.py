"""The report, in headless Chromium."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from support import EXAMPLE, chromium

import diarizer
from diarizer import Diarization, Turn, Utterance

HOSTILE = '=</script><img src=x onerror="window.hacked=1"> 李'


@pytest.fixture
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    result = diarizer.diarize(EXAMPLE).with_transcript(EXAMPLE.with_suffix(".srt"))
    hostile = replace(
        result, name=HOSTILE, transcript=(*result.transcript, Utterance(129, 130, "speaker_1", HOSTILE))
    )
    hostile.save(path := tmp_path_factory.mktemp("report") / "report.html")
    return path


@pytest.fixture
def page(browser):
    page, problems = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "blob:")) or problems.append(request.url)
    )
    yield page
    assert page.evaluate("window.hacked") is None
    assert problems == []
    page.context.close()


def position(page):
    return page.evaluate("audio.currentTime")


def wait_until(page, condition):
    for _ in range(300):
        if page.evaluate(condition):
            return
        page.wait_for_timeout(50)
    pytest.fail(f"never true: {condition}")


@pytest.mark.slow
def test_a_click_plays_from_there(page, report):
    page.goto(report.as_uri())
    assert page.inner_text("h1") == HOSTILE
    box = page.locator("#timeline").bounding_box()
    page.mouse.click(box["x"] + box["width"] * 0.2, box["y"] + 5)
    wait_until(page, "audio.currentTime > 26.5 && !audio.paused")
    assert page.evaluate("audio.duration") == pytest.approx(130.2, abs=0.5)
    assert page.evaluate("audio.played.start(0)") == pytest.approx(26, abs=0.5)
    assert "I asked for prices" in page.inner_text("[aria-current]")


def test_the_keyboard_is_enough(page, report):
    page.goto(report.as_uri())
    while page.evaluate("document.activeElement.id") != "timeline":
        page.keyboard.press("Tab")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    assert position(page) == pytest.approx(16.6, abs=0.3)
    assert page.inner_text("#speaking") == "speaker_2"
    page.keyboard.press("Space")
    wait_until(page, "!audio.paused")


def test_renaming_reaches_every_export(page, report, tmp_path):
    page.goto(report.as_uri())
    page.get_by_label("Name of speaker_2").fill(HOSTILE)
    for format in ("csv", "json", "rttm", "txt", "html"):
        with page.expect_download() as download:
            page.click(f"[data-format={format}]")
        download.value.save_as(tmp_path / f"export.{format}")
    assert list(csv.reader((tmp_path / "export.csv").read_text().splitlines()))[2][3] == f"'{HOSTILE}"
    assert json.loads((tmp_path / "export.json").read_text())["turns"][1]["speaker"] == HOSTILE
    assert {len(line.split()) for line in (tmp_path / "export.rttm").read_text().splitlines()} == {10}
    assert f"{HOSTILE}: The old pump" in (tmp_path / "export.txt").read_text()
    page.goto((tmp_path / "export.html").as_uri())
    assert page.get_by_label("Name of speaker_2").input_value() == HOSTILE
    assert page.locator("#entries li").count() == 15
    wait_until(page, "audio.duration > 100")


def test_three_hours_on_a_phone(page, tmp_path):
    turns = tuple(Turn(4 * n, 4 * n + 3.5, f"speaker_{n * n % 11}") for n in range(2700))
    transcript = tuple(Utterance(turn.start, turn.end, turn.speaker, "word " * 12) for turn in turns)
    sound = (np.zeros(16_000, np.float32), None, 16_000)  # Encoding three real hours would take a minute.
    Diarization(turns, "long " * 30, 10_800, transcript, sound).save(tmp_path / "long.html")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "long.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.select_option("#zoom", label="1 min")
    page.evaluate("position = 7200; showPosition()")
    assert "2:00:00" in page.inner_text("#ticks")
    assert page.text_content("[aria-current] button").startswith("2:00:00")
