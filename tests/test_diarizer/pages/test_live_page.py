"""The live page in Chromium, Firefox and WebKit, on a server on loopback."""

import base64
import json
import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile
from browsers import HOSTILE, Page, eventually, launched, program
from scipy import signal as signals
from support import EXAMPLE, STORED, command
from test_diarizer.server.loopback import RATE, pcm, running, wav

from diarizer import Diarization

pytestmark = pytest.mark.slow
in_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)

# Only Chromium can take a file for a microphone. The page also gets a socket that a test can reach.
MICROPHONE = """
const bytes = Uint8Array.from(atob(arguments[0]), (character) => character.charCodeAt(0));
MediaDevices.prototype.getUserMedia = async () => {
  const context = new AudioContext(), source = context.createBufferSource(), output = context.createMediaStreamDestination();
  source.buffer = await context.decodeAudioData(bytes.slice().buffer);
  source.connect(output);
  source.start();
  [window.track] = output.stream.getAudioTracks();
  window.playing = [context, source, output];
  return output.stream;
};
window.WebSocket = class extends WebSocket { constructor(address) { super(address); window.socket = this; } };
"""
# On a busy machine WebKit drops samples of a stream that comes from another context, and the diarizer then hears other
# voices. So this plays the microphone's sound within the page's own context, where no sample can be lost.
WITHOUT_DROPOUTS = """
AudioContext.prototype.createMediaStreamSource = function () {
  const source = new AudioBufferSourceNode(this, { buffer: playing[1].buffer });
  source.start();
  return source;
};
"""
DROP = """
const dataTransfer = new DataTransfer();
dataTransfer.items.add(new File([Uint8Array.from(atob(arguments[1]), (each) => each.charCodeAt(0))], arguments[0]));
document.body.dispatchEvent(Object.defineProperty(new Event("drop", { bubbles: true }), "dataTransfer", { value: dataTransfer }));
"""
# It builds the database without the page's own code, as version 1 had it.
RESTORE = """
const [{ name, version, results, sound }, done] = arguments;
const request = indexedDB.open(name, version);
request.onupgradeneeded = () => {
  const records = request.result.createObjectStore("results", { keyPath: "id" }), parts = request.result.createObjectStore("sound");
  for (const record of results) records.put(record);
  for (const [key, coded] of sound) parts.put(Uint8Array.from(atob(coded), (each) => each.charCodeAt(0)).buffer, key);
};
request.onsuccess = () => done(request.result.close());
"""


@pytest.fixture(scope="module")
def server():
    with running("--max-upload-mb", 1) as process:
        yield process


def plug_in(page, script=MICROPHONE + WITHOUT_DROPOUTS):
    page.run(script, base64.b64encode(wav(7, 22)).decode())


def open_page(page, server):
    page.open(f"http://{server.address}/", ready="#home")
    plug_in(page)


def listen(page, until="speaker_1"):
    page.click("#toggle")
    page.shows("#now", until)


def drop(page, name, content):
    page.run(DROP, name, base64.b64encode(content).decode())


def send_event(page, **event):
    page.run("socket.onmessage({ data: JSON.stringify(arguments[0]) })", event)


def kept_names(page):
    page.click("#results")
    page.find("#records a")
    return page.texts("#records a")


def test_stop_leads_to_the_editor_and_nothing_erases_the_result(page, server, tmp_path):
    open_page(page, server)
    listen(page)
    page.type("#live-speakers textarea", HOSTILE)
    page.shows("#now", "speaker_2")
    assert (page.texts(".names div"), page.texts(".axis span")[0]) == ([HOSTILE, "speaker_2"], "0:00")
    page.until("document.querySelectorAll('#live-speakers .amount')[1].textContent >= '0:03'")
    box = page.box("#toggle")
    page.mouse(box["x"] + 9, box["y"] + 9).double_click().perform()
    page.find("#editor .names")
    assert (page.texts(".names div"), page.text("#status")) == ([HOSTILE, "speaker_2"], "")
    assert page.text("#saved") == "No edits, not exported"

    # The sound is the microphone's, and the turns fit it.
    result, (sound, rate) = (
        Diarization.load(page.export("json", tmp_path)),
        soundfile.read(page.export("sound", tmp_path)),
    )
    assert len(sound) / rate == pytest.approx(result.duration, abs=0.05)
    played = pcm(7, 22)[: 8 * RATE]
    assert np.corrcoef(signals.resample_poly(sound, RATE, rate)[: len(played)], played)[0, 1] > 0.99
    page.click("#entries li")
    page.until("audio.currentTime > 1")

    page.type("[aria-label='Name of speaker_2']", "John")
    page.reload()
    assert page.texts(".names div") == [HOSTILE, "John"]
    report = page.export("html", tmp_path)
    plug_in(page, MICROPHONE)  # This time the sound goes through the browser's own media stream.
    listen(page)
    page.click("#toggle")
    page.find("#editor .names")
    assert kept_names(page)[1] == result.name
    page.click("#records li:nth-child(2) a")
    page.shows("#editor .names", "John")

    page.assert_no_faults()
    page.open(report)
    assert (page.text("h1"), page.texts(".names div")) == (result.name, [HOSTILE, "John"])
    page.until(f"Math.abs(audio.duration - {result.duration}) < 0.1")


def test_a_file_gives_the_editor_under_its_name(page, server, tmp_path):
    open_page(page, server)
    drop(page, "notes.txt", b"no sound")
    page.shows("#status", "notes: It could not be diarized")
    drop(page, "huge.wav", bytes(2**20 + 1))
    page.shows("#status", "limit of 1 MB")
    drop(page, "<b>Zoë's talk.2.wav", wav(0, 23))
    page.find("#progress")
    page.shows("#editor h1", "<b>Zoë's talk.2")
    assert page.texts(".names div") == ["speaker_1", "speaker_2"]
    page.until("Math.abs(audio.duration - 23) < 0.5")

    assert kept_names(page)[0] == "<b>Zoë's talk.2"
    page.run("window.confirm = () => false")
    page.click("#records button")
    page.reload(ready="#records a")
    assert page.texts("#records a")[0] == "<b>Zoë's talk.2"
    page.run("window.confirm = () => true")
    page.click("#records button")
    eventually(lambda: "<b>Zoë's talk.2" not in page.texts("#records a"))


@in_chromium
def test_stored_results_of_format_1(page, tmp_path):
    stored = json.loads((STORED / "shelf-1.json").read_text())
    with running() as server:  # Its port gives it a database of its own.
        page.driver.get(f"http://{server.address}/health")
        page.driver.execute_async_script(RESTORE, stored)
        page.open(f"http://{server.address}/", ready="#records a")
        page.click("#records a")
        page.shows("#status", "All up to 0:00 is kept.")
        assert json.loads(page.export("json", tmp_path).read_text()) == stored["results"][0]["document"]
        sound, rate = soundfile.read(page.export("sound", tmp_path), dtype="int16")
    assert (sound.tolist(), rate) == (list(range(-16_000, 16_000, 500)), 16_000)


@in_chromium
def test_a_browser_that_stores_nothing_loses_nothing_while_the_page_is_open(page, server):
    open_page(page, server)
    page.run("""
        const refuse = () => { throw new DOMException("denied", "SecurityError"); };
        IDBDatabase.prototype.transaction = Storage.prototype.setItem = refuse;
        LockManager.prototype.request = LockManager.prototype.query = async () => refuse();
    """)
    drop(page, "cancelled.wav", wav(0, 23))
    page.click("#give-up")
    page.shows("#status", "Cancelled")
    drop(page, "talk.wav", wav(0, 23))
    page.shows("#status", "cannot store")
    page.type("[aria-label='Name of speaker_1']", "Ann")
    assert kept_names(page) == ["talk"]
    page.click("#records a")
    page.shows("#editor .names", "Ann")
    assert page.run("return dispatchEvent(new Event('beforeunload', { cancelable: true }))") is False


@in_chromium
def test_typed_names_reach_the_final_answer_and_waiting_for_it_can_be_given_up(page, server):
    def listen_to_a_mute_server():
        page.click("#toggle")
        page.shows("#status", "Listening")
        page.run("socket.send = () => {}")
        for start, label in enumerate("abcd"):
            send_event(
                page,
                type="turn",
                start=start / 4,
                end=(start + 1) / 4,
                speaker=label,
                name=None,
                confidence=1,
            )
        page.until("parseFloat(document.querySelector('.playhead').style.left) > 4")

    open_page(page, server)
    listen_to_a_mute_server()
    for label, name in [("a", "x"), ("b", "a"), ("x", "b"), ("c", "Cy"), ("d", "Di")]:
        page.type(f"[aria-label='Name of {label}']", name)
    page.click("#toggle")
    turns = [
        {"start": start, "end": start + 0.25, "speaker": who, "confidence": 1}
        for start, who in [(0, "a"), (0.25, "b"), (0.5, "new")]
    ]
    send_event(page, type="final", duration=2, turns=turns)
    page.shows("#status", "no speaker for Di")
    assert page.texts("#editor .names div") == ["b", "a", "Cy"]

    listen_to_a_mute_server()
    page.click("#toggle")
    page.click("#give-up")
    page.shows("#status", "These are the live labels")
    assert page.texts("#editor .names div") == list("abcd")


@in_chromium
def test_a_reload_or_a_lost_microphone_keeps_what_was_heard(page, server):
    open_page(page, server)
    listen(page)
    page.run("track.dispatchEvent(new Event('ended'))")
    page.shows("#status", "unplugged")
    assert page.texts("#editor .names div")[0] == "speaker_1"

    before = len(kept_names(page))
    listen(page, until="speaker_2")
    page.reload(ready="#home")
    eventually(lambda: len(page.texts("#records a")) == before + 1)
    page.click("#records a")
    page.shows("#status", "closed while it listened")
    page.until("audio.duration > 3")

    for error, advice in {"NotAllowedError": "Allow it", "NotFoundError": "Plug one in"}.items():
        page.run(
            f"MediaDevices.prototype.getUserMedia = () => Promise.reject(new DOMException('', '{error}'))"
        )
        page.click("#toggle")
        page.shows("#status", advice)
        assert page.texts("#editor .names div")[0] == "speaker_1"


@in_chromium
def test_one_name_has_one_lane_and_words_stay_text(page, whisper_model):
    with running("--model", whisper_model) as server:
        open_page(page, server)
        listen(page)
        page.shows("#transcript", "water")
        for start, label in enumerate(("x", "y")):
            send_event(
                page,
                type="turn",
                start=start,
                end=start + 0.5,
                speaker=label,
                name="<i>Ann</i>",
                confidence=1,
            )
        send_event(page, type="words", start=0, end=1, speaker="y", text="<b>Hi</b>", words=[])
        page.shows("#transcript", "<i>Ann</i> 0:00.0 \u2013 0:01.0<b>Hi</b>")
        assert page.texts(".names div").count("<i>Ann</i>") == 1
        page.type("[aria-label='Name of speaker_1']", "<i>Ann</i>")
        assert [name for name in page.texts(".names div") if name != "speaker_2"] == ["<i>Ann</i>"]
        page.click("#toggle")
        page.shows("#entries", "water")
        assert page.texts("#entries strong")[0] == "<i>Ann</i>"


@in_chromium
def test_a_server_that_hangs_and_dies(page, tmp_path):
    with running(exit_code=-signal.SIGKILL) as server:
        try:
            open_page(page, server)
            listen(page)
            server.send_signal(signal.SIGSTOP)
            page.shows("#status", "The server does not answer")
            server.send_signal(signal.SIGCONT)
            page.shows("#status", "Listening")
            server.send_signal(signal.SIGSTOP)
            page.shows("#status", "The server stopped answering")
            assert page.texts("#editor .names div")[0] == "speaker_1"
            server.send_signal(signal.SIGCONT)
            listen(page)
            page.type("#live-speakers textarea", "Ann")
            page.shows("#now", "speaker_2")
        finally:
            os.killpg(server.pid, signal.SIGKILL)
        page.shows("#status", "connection to the server was lost")
        assert Diarization.load(page.export("json", tmp_path)).speakers[0] == "Ann"
        assert page.export("html", tmp_path).stat().st_size > 300_000
        page.click("#toggle")
        page.shows("#status", "cannot be reached")

    with running(port=server.address.split(":")[1]):
        page.click("#again")
        page.shows("#editor h1", "-again")
        assert page.texts("#editor .names div")[0] == "Ann"


@contextmanager
def proxy_before(server, folder):
    """nginx with the block from the docs. It gives the page's address."""
    [block] = re.findall(r"```nginx\n(.*?)```", (EXAMPLE.parents[1] / "docs" / "live.md").read_text(), re.S)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    block = (
        block.replace("443", address)
        .replace("127.0.0.1:8765", server.address)
        .replace("/etc/ssl", str(folder))
    )
    scratch = "".join(
        f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    settings = f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ {scratch} {block} }}"
    (folder / "nginx.conf").write_text(settings)
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout diarize.key -out diarize.crt"
    subprocess.run([program("openssl"), *certificate.split()], cwd=folder, check=True, capture_output=True)
    with subprocess.Popen(
        [program("nginx", "/usr/sbin/nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]
    ) as nginx:
        try:
            eventually(Path(folder, "pid").exists)
            yield f"https://{address}/speakers"
        finally:
            nginx.terminate()


def test_behind_nginx_with_a_token_and_the_browsers_own_microphone(tmp_path, monkeypatch):
    (sound := tmp_path / "call.wav").write_bytes(wav(7, 47))  # Over the size that nginx takes by default.
    fake = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={sound}",
    ]
    with (
        running("--token", "sésame\n") as server,
        proxy_before(server, tmp_path) as address,
        launched("chromium", tmp_path, *fake) as driver,
    ):
        (page := Page(driver)).open(address, ready="#home")
        page.click("#toggle")
        page.shows("#status", "needs a token")
        page.type("#token", "sesame")
        page.shows("#status", "token is wrong")
        page.type("#token", "sésame ")
        for speaker in ("speaker_1", "speaker_2"):
            page.shows("#now", speaker)
        page.click("#toggle")
        page.shows("#editor h1", "live-")
        assert page.text("#status") == ""

        driver.find_element("id", "file").send_keys(str(sound))
        page.shows("#editor h1", "call")
        assert page.text("#facts").startswith("3 speakers")
        page.assert_no_faults()

        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "diarize.crt"))
        done = command("diarize", "stream", sound, "--url", f"{address}/", "--token", "sésame", "-f", "rttm")
        assert "speaker_3" in done.stdout, done.stderr

        server.terminate()
        server.wait()
        page.click("#toggle")
        page.shows("#status", "cannot be reached")
