"""The report in Chromium, Firefox and WebKit."""

import csv
import json
import re
from dataclasses import replace
from functools import cache
from uuid import uuid4

import numpy as np
import pytest
from browsers import HOSTILE, Keys, Page, eventually, launched
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from support import EXAMPLE

import diarizer
from diarizer import Diarization, Turn, Utterance

pytestmark = pytest.mark.slow
HEARD = "#entries [aria-current]"


@cache
def example_page():
    result = diarizer.diarize(EXAMPLE).with_transcript(EXAMPLE.with_suffix(".srt"))
    transcript = (*result.transcript, Utterance(129, 129.5, "speaker_1", HOSTILE))
    return (result := replace(result, name=HOSTILE, transcript=transcript)), result.to_text("html")


def saved(text, folder):
    """Under an identity of its own, or it would have the edits of the test before."""
    (path := folder / "report.html").write_text(
        re.sub(r'(?<=data-identity=")\w+', uuid4().hex, text, count=1)
    )
    return path


@pytest.fixture
def report(page, tmp_path):
    page.open(path := saved(example_page()[1], tmp_path))
    page.until("audio.readyState >= 2")
    return path


def position(page):
    minutes, seconds = page.text("#time").split(" / ")[0].split(":")[-2:]
    return 60 * int(minutes) + float(seconds)


def at(page, share, lane, lanes=3):
    box = page.box(".strip")
    return page.mouse(box["x"] + share * box["width"], box["y"] + (lane + 0.5) * box["height"] / lanes)


def click_line(page, number):
    page.click(f"#entries li:nth-child({number})")


def is_in_view(page, selector):
    inner, outer = page.box(selector), page.box("#entries")
    return outer["top"] - 1 <= inner["top"] and inner["bottom"] <= outer["bottom"] + 1


def test_a_click_picks_the_turn_of_its_lane_and_the_list_follows_the_sound(page, report):
    assert page.text("h1") == HOSTILE
    assert page.run("return audio.duration") == pytest.approx(130.2, abs=0.5)
    at(page, 0.2, lane=2).click().perform()
    page.until("audio.currentTime > 26.5 && !audio.paused")
    assert page.run("return audio.played.start(0)") == pytest.approx(26, abs=0.5)
    assert ("I asked for prices" in page.text(HEARD), page.text("#picked")) == (True, "speaker_3")
    at(page, 0.2, lane=0).click().perform()
    assert page.texts(".picked") == []
    at(page, 120 / 129.9, lane=1).click().perform()
    page.shows(f"{HEARD} strong", "speaker_1")
    assert is_in_view(page, HEARD)


def test_a_pause_picks_what_is_heard_and_a_double_click_fixes_that_word(page, report):
    at(page, 10 / 129.9, lane=0).click().perform()
    page.until("audio.currentTime > 12")
    page.press(Keys.SPACE, "m")
    assert page.text("#notice").startswith("The turn starts at 0:1")
    page.press("3")
    assert page.texts("#entries strong")[:2] == ["speaker_1", "speaker_3"]
    word = page.box(".picked span[data-start]:nth-child(3)")
    page.mouse(word["right"] - 9, word["y"] + 9).double_click().perform()
    page.find("#entries textarea")
    page.press("well", Keys.ENTER)
    assert page.texts("#entries p")[1].startswith("The old well failed")


def test_between_turns_the_keys_mean_the_one_that_has_just_ended(page, tmp_path):
    turns = (Turn(1, 2, "a"), Turn(3, 5, "b"), Turn(40, 45, "a"))
    sound = (np.zeros(46 * 16_000, np.float32), None, 16_000)
    page.open(saved(Diarization(turns, "talk", 46, None, sound).to_text("html"), tmp_path))
    page.until("audio.readyState >= 2")
    click_line(page, 1)
    page.press(Keys.RIGHT, Keys.SPACE, "m")
    assert (page.text("#picked"), page.text("#start")) == ("b", "0:03.00")
    assert page.text("#notice").startswith("The turn ends at")

    click_line(page, 3)
    page.press(Keys.LEFT, Keys.LEFT, "m")
    assert (page.text("#picked"), page.text("#end")) == ("a", "0:45.00")
    assert page.text("#notice").startswith("The turn starts at 0:3")


def test_delete_takes_one_turn_and_a_line_outside_all_turns_keeps_its_pick(page, tmp_path):
    turns = (Turn(1, 4, "a"), Turn(5, 15, "b"))
    lines = (Utterance(1, 4, "a", "one"), Utterance(5, 15, "b", "two"), Utterance(16, 30, "a", "three"))
    sound = (np.zeros(31 * 16_000, np.float32), None, 16_000)
    page.open(saved(Diarization(turns, "talk", 31, lines, sound).to_text("html"), tmp_path))
    page.until("audio.readyState >= 2")
    click_line(page, 3)
    page.press(Keys.DELETE, Keys.SPACE)
    assert (page.text("#saved"), page.text(".picked p")) == ("No edits", "three")
    click_line(page, 2)
    page.press(Keys.DELETE, Keys.DELETE)
    assert page.texts("#entries p") == ["one", "three"]


def test_a_line_across_a_gap_does_not_move_the_pick_to_its_other_turn(page, tmp_path):
    turns, lines = (Turn(1, 3, "a"), Turn(20, 30, "a")), (Utterance(1, 30, "a", "one two"),)
    sound = (np.zeros(31 * 16_000, np.float32), None, 16_000)
    page.open(saved(Diarization(turns, "talk", 31, lines, sound).to_text("html"), tmp_path))
    page.until("audio.readyState >= 2")
    at(page, 1.5 / 31, lane=0, lanes=1).click().perform()
    page.press(Keys.RIGHT, "m")
    assert (page.text("#start"), page.text("#notice")[:16]) == ("0:01.00", "The turn ends at")


def test_a_line_that_starts_before_its_turn_is_picked_while_it_is_heard(page, tmp_path):
    turns = (Turn(1, 3, "a"), Turn(4, 8, "b"), Turn(18, 30, "a"))
    lines = (Utterance(1, 3, "a", "one"), Utterance(4, 8, "b", "two"), Utterance(9, 30, "a", "three"))
    sound = (np.zeros(31 * 16_000, np.float32), None, 16_000)
    page.open(saved(Diarization(turns, "talk", 31, lines, sound).to_text("html"), tmp_path))
    page.until("audio.readyState >= 2")
    click_line(page, 3)
    page.until("!audio.paused")
    page.press(Keys.DELETE)
    assert page.texts("#entries p") == ["one", "two"]


def test_the_keyboard_is_enough(page, report):
    for _ in range(20):
        if page.run("return document.activeElement.role") != "slider":
            page.press(Keys.TAB)
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert (position(page), page.text("#speaking")) == (pytest.approx(16.6, abs=0.3), "speaker_2")
    page.press("s", "3")
    assert page.texts("#entries strong")[1:4] == ["speaker_2", "speaker_3", "speaker_3"]
    page.press("z", holding=Keys.CONTROL)
    assert page.texts("#entries strong")[1:4] == ["speaker_2", "speaker_2", "speaker_3"]

    # Up goes to a turn that has only just begun.
    page.press(
        Keys.HOME, Keys.RIGHT, Keys.RIGHT, Keys.RIGHT, Keys.RIGHT, Keys.RIGHT, Keys.RIGHT, Keys.RIGHT, Keys.UP
    )
    assert 34 < position(page) < 35
    # Space does not press the last button again.
    page.click("#zoom-in")
    zoom = page.text("#zoom")
    for is_paused in ("false", "true"):
        page.press(Keys.SPACE)
        page.until(f"audio.paused === {is_paused}")
    assert page.text("#zoom") == zoom


def test_one_turn_plays_to_its_end_and_steps_are_counted(page, report):
    page.click("[aria-label='Listen to the next turn of speaker_2']")
    page.click("#next")
    assert (page.text("#count"), set(page.texts("#entries strong"))) == ("2 of 5", {"speaker_2"})
    page.click("#next")
    page.until("audio.currentTime > 61 && audio.paused")
    turns = example_page()[0].turns
    assert page.run("return audio.currentTime") == pytest.approx(turns[6].end, abs=0.3)
    assert "I will be there" in page.text(HEARD)

    page.click("#show-all")
    page.select("#order", "Least sure first")
    least, second, *_ = sorted(turns, key=lambda turn: turn.confidence)
    assert (page.text("#count"), page.text("#picked")) == ("1 of 14", least.speaker)
    page.click("#give-turn")
    page.click("#chooser form button")
    page.click("#next")
    assert page.text("#start") == f"{int(second.start // 60)}:{second.start % 60:05.2f}"

    page.type("#search", "BÀRRELS")
    assert (page.texts("mark"), page.text("#shown-count")) == (
        ["barrels", "barrels", "Barrels", "barrels", "barrels"],
        "4 of 15 lines",
    )
    page.press(Keys.ENTER)
    assert (page.text("#count"), "Barrels are fine" in page.text(".picked")) == ("2 of 4", True)
    page.press(Keys.ESCAPE, "e")
    page.type("#entries textarea", "Well-known (5%), that's 1,000. Yes")
    page.click("#next")
    assert page.text("#count") == "2 of 3"
    phrases = {"well known": "Well-known", "(5%": "(5%", "thats 1000": "that's 1,000", "000, yes": "000. Yes"}
    for sought, found in phrases.items():
        page.type("#search", sought)
        assert page.text("mark") == found
    for sought, count in {"bar-rels": 3, "bar rels": 0, "I'll": 0}.items():
        page.type("#search", sought)
        assert page.text("#shown-count") == f"{count} of 15 lines"


def test_edits_reach_the_page_and_every_export(page, report, tmp_path):
    page.type("[aria-label='Name of speaker_2']", HOSTILE)
    click_line(page, 1)
    page.click("#give-line")
    page.type("#chooser input", "Zoë")
    page.click("#fix-words")
    page.type("#entries textarea", f"Good evening {HOSTILE}")
    page.type("#end", "0:09,5")
    page.type("[aria-label='Name of speaker_3']", "speaker_1")
    assert page.texts(".names div") == page.texts("#speakers textarea") == ["speaker_1", HOSTILE, "Zoë"]
    assert (
        page.run("return document.querySelectorAll('#speakers textarea')[1].ariaLabel")
        == f"Name of {HOSTILE}"
    )
    assert page.text("#saved") == "5 edits, not exported"

    files = {
        format: page.export(format, tmp_path)
        for format in ("csv", "json", "rttm", "txt", "srt", "vtt", "html")
    }
    page.shows("#saved", "5 edits, exported as CSV, JSON, RTTM, Text, SRT, VTT, Page")
    result = Diarization.load(files["json"])
    assert (result.speakers, result[0].end) == (["Zoë", HOSTILE, "speaker_1"], 9.5)
    assert result.transcript[0].text == f"Good evening {HOSTILE}"
    assert page.texts(".amount")[2].startswith(f"0:{int(result.speaking_time()['Zoë']):02}")
    for suffix, format in {"rttm": "rttm", "srt": "srt", "vtt": "vtt", "txt": "text"}.items():
        assert files[suffix].read_text() == result.to_text(format)
    assert files["csv"].read_bytes().startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(files["csv"].read_text().splitlines()))[2][3] == f"'{HOSTILE}"

    page.assert_no_faults()
    page.open(files["html"])
    assert (page.texts("#speakers textarea"), page.text("#saved")) == (result.speakers, "No edits")
    page.until("audio.duration > 100")
    assert json.loads(page.export("json", tmp_path).read_text()) == json.loads(result.to_text("json"))


def test_a_word_places_a_split_and_a_handle_moves_it(page, report):
    click_line(page, 1)
    page.press(Keys.SPACE)
    page.click(".picked span[data-start]:nth-child(3)")
    page.click("#split")
    assert page.texts("#entries p")[0] == "Good morning."
    handle, strip = page.box(".handle.start"), page.box(".strip")
    drag = page.mouse(handle["x"] + 7, handle["y"] + 5).click_and_hold()
    drag.move_by_offset(10, 0).move_by_offset(
        round(strip["x"] + strip["width"] * 6 / 129.9 - handle["x"] - 17), 0
    )
    drag.release().perform()
    assert float(page.text("#start")[2:]) == pytest.approx(6, abs=0.2)
    page.type("#start", "9")
    assert (page.text("#notice"), page.text("#end")) == (
        "The turn starts at 0:09.00.",
        f"0:{example_page()[0][0].end:05.2f}",
    )
    page.click("[aria-label='Merge speaker_1 into another speaker']")
    page.choose("speaker_3")
    assert page.texts(".names div") == ["speaker_2", "speaker_3"]
    page.click("#undo-all")
    assert (len(page.texts("#entries li")), page.text("#saved")) == (15, "No edits")


def test_edits_outlast_a_reload_and_the_back_button(page, report, tmp_path):
    page.type("[aria-label='Name of speaker_1']", "Ann")
    page.select("#speed", "2×")  # noqa: RUF001
    page.click("#zoom-in")
    page.type("[aria-label='Name of speaker_2']", "Bo", then=None)
    (elsewhere := tmp_path / "elsewhere.html").write_text("<p>elsewhere")
    page.open(elsewhere, ready="p")
    page.driver.back()
    page.watch("#title")
    for _ in range(2):
        assert Diarization.load(page.export("json", tmp_path)).speakers == ["Ann", "Bo", "speaker_3"]
        assert page.texts("#speakers textarea") == ["Ann", "Bo", "speaker_3"]
        assert page.run("return Number(speed.value) === audio.playbackRate")
        assert (page.text("#zoom") == "All") == ("2:00" in page.texts(".axis span"))
        page.reload()
    assert page.text("#saved") == "2 edits, exported as JSON"
    page.click("#undo")
    assert (page.texts(".names div")[:2], page.text("#saved")) == (
        ["Ann", "speaker_2"],
        "1 edit, not exported",
    )

    page.run("Storage.prototype.setItem = () => { throw new Error('full'); }")
    page.click("#redo")
    assert "cannot keep" in page.text("#saved")


def test_two_tabs_share_their_edits_and_newer_ones_are_not_written_over(page, report):
    first = page.driver.current_window_handle
    page.driver.switch_to.new_window("tab")
    page.open(report)
    page.type("[aria-label='Name of speaker_1']", "Ann")
    page.driver.close()
    page.driver.switch_to.window(first)
    page.shows(".names", "Ann")

    key, newer = f"gmmspec edits {page.run('return data.dataset.identity')}", '{"version": 2}'
    page.run("localStorage.setItem(...arguments)", key, newer)
    page.reload()
    assert "newer version" in page.text("#notice")
    page.click("[data-format=json]")
    assert (
        "cannot keep" in page.text("#saved"),
        page.run("return localStorage.getItem(arguments[0])", key),
    ) == (True, newer)


def test_overlapping_cues_a_short_turn_a_long_name_and_no_sound(page, tmp_path):
    name = "Professor " * 9 + "Ann"
    turns = (Turn(1, 14, name), Turn(11, 26, "b"), Turn(29.1, 29.6, "b"))
    lines = tuple(Utterance(turn.start, turn.end, turn.speaker, "words") for turn in turns)
    page.open(saved(Diarization(turns, "talk", 30, lines).to_text("html"), tmp_path))
    assert "no sound" in page.text("#silent")
    for number in (2, 1, 2):
        click_line(page, number)
        assert page.texts(f"{HEARD} strong") == [turns[number - 1].speaker]
    assert page.texts(".times")[2] == "0:29.1 \u2013 0:29.6"
    page.click("#speakers textarea")
    field = "const field = document.activeElement; return [field.selectionEnd - field.selectionStart, field.scrollHeight - field.clientHeight <= 1]"
    assert page.run(field) == [0, True]


@cache
def three_hours():
    turns = tuple(Turn(3.6 * n, 3.6 * n + 3, f"speaker_{7 * n % 20}") for n in range(3000))
    transcript = tuple(Utterance(turn.start, turn.end, turn.speaker, "word " * 12) for turn in turns)
    sound = (np.zeros(16_000, np.float32), None, 16_000)  # Encoding three real hours would take a minute.
    return Diarization(turns, "long " * 30, 10_800, transcript, sound).to_text("html")


def test_three_hours_and_twenty_speakers(page, tmp_path):
    page.open(saved(three_hours(), tmp_path))
    assert len(set(page.texts(".names div"))) == 20
    page.shows("#silent", "lasts only 0:01")
    strip = page.box(".strip")
    origin = ScrollOrigin.from_viewport(round(strip["x"] + strip["width"] * 2 / 3), round(strip["y"] + 20))
    while (
        page.text("#zoom") == "All"
        or page.text("#zoom").count(":") > 1
        or int(page.text("#zoom").split(":")[0]) > 3
    ):
        zoom = page.text("#zoom")
        wheel = page.mouse(origin.x_offset, origin.y_offset).scroll_from_origin(origin, 0, -200)
        wheel.perform()
        wheel.reset_actions()  # WebKit's driver would take the next turn of the wheel for the same one.
        eventually(lambda zoom=zoom: page.text("#zoom") != zoom)
    assert "2:00:00" in (ticks := page.texts(".axis span"))
    at(page, 0.7, 1, 20).click_and_hold().move_by_offset(-50, 0).move_by_offset(-250, 0).release().perform()
    assert (page.texts(".axis span")[0] > ticks[0], page.texts(".picked")) == (True, [])

    bar = page.run("return document.querySelectorAll('.strip path')[17].getBBox().x")
    page.mouse(strip["x"] + bar + 1, strip["y"] + 17.5 * strip["height"] / 20).click().perform()
    assert page.text("#picked") == page.text(".picked strong") == page.texts(".names div")[17]
    assert is_in_view(page, ".picked")
    assert round(page.box("#tools")["bottom"]) <= page.run("return innerHeight")


def test_a_phone_and_a_real_download(tmp_path):
    with launched("chromium", tmp_path) as driver:
        page = Page(driver)
        screen = {"width": 360, "height": 640, "deviceScaleFactor": 2, "mobile": True}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})
        driver.get(saved(three_hours(), tmp_path).as_uri())
        # The test's sound is short, and the warning of that takes room.
        page.find("#silent")
        page.run("silent.hidden = true")
        assert is_in_view(page, "#entries li:nth-child(2)")
        assert page.run(
            "return [document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
        ) == [360, 640]

        def swipe(*steps):
            y = page.box(".strip")["y"] + 20
            for kind, places in zip(
                ["touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"], [*steps, []], strict=True
            ):
                points = [{"x": x, "y": y, "id": finger} for finger, x in enumerate(places)]
                driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        swipe([200, 240], [170, 270], [100, 340])
        eventually(lambda: page.text("#zoom") != "All")
        ticks = page.texts(".axis span")
        swipe([300], [250], [100])
        eventually(lambda: page.texts(".axis span") != ticks)

        on_its_side = screen | {"width": 800, "height": 340}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", on_its_side)
        assert (page.box("#tools")["bottom"] < 341, page.box("#entries")["height"] > 130) == (True, True)
        # It would hold any error, and any request that the policy blocked.
        assert driver.get_log("browser") == []
        page.click("#panel-toggle")
        page.click("[data-format=json]")
        assert len(Diarization.load(eventually(lambda: next(tmp_path.glob("long*.json"), None)))) == 3000
