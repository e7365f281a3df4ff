"""Real browsers under WebDriver, and a page in one as a user meets it."""

import base64
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

BROWSERS = ("chromium", "firefox", "webkit")
HOSTILE = '=</script><img src=x onerror="window.hacked=1"> 李'
PATIENCE = 60  # Seconds. The tests share two cores.

# Faults are gathered, and so are downloads, which every browser puts somewhere else.
WATCH = """
window.faults = [];
window.downloads = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
const blobs = new Map(), addressOf = URL.createObjectURL;
URL.createObjectURL = (blob) => { const address = addressOf(blob); blobs.set(address, blob); return address; };
HTMLAnchorElement.prototype.click = function () { downloads.push([this.download, blobs.get(this.href)]); };
"""
READ_DOWNLOAD = """
const [name, blob] = downloads.shift(), reader = new FileReader();
reader.onload = () => arguments[0]([name, reader.result]);
reader.readAsDataURL(blob);
"""


def program(*names):
    for name in names:
        if path := shutil.which(name):
            return path
    pytest.skip(f"needs {names[0]} on PATH")


def chromium(stack, downloads, flags):
    options = webdriver.ChromeOptions()
    options.binary_location, options.accept_insecure_certs = program("chromium"), True
    quiet = [
        f"--disable-{each}" for each in ("gpu", "quic", "background-networking", "component-update", "sync")
    ]
    as_root = ["--no-sandbox"] * (os.geteuid() == 0)
    for flag in ["--headless", "--no-proxy-server", "--disable-dev-shm-usage", *quiet, *as_root, *flags]:
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def firefox(stack, downloads, flags):
    options = webdriver.FirefoxOptions()
    options.binary_location, options.accept_insecure_certs = program("firefox-esr", "firefox"), True
    options.add_argument("-headless")
    preferences = {
        "network.proxy.type": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "media.navigator.streams.fake": True,
        "media.navigator.permission.disabled": True,
    }
    for name, value in preferences.items():
        options.set_preference(name, value)
    return webdriver.Firefox(
        options, webdriver.FirefoxService(program("geckodriver"), env=with_speaker(stack))
    )


def webkit(stack, downloads, flags):
    """WebKitGTK has no headless mode, so it gets a screen of its own."""
    driver = program("WebKitWebDriver")
    words = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x1000x24"]
    screen = stack.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
    stack.callback(screen.terminate)
    environment = with_speaker(stack) | {"DISPLAY": f":{int(screen.stdout.readline())}", "no_proxy": "*"}
    return webdriver.WebKitGTK(
        webdriver.WebKitGTKOptions(), webdriver.WebKitGTKService(driver, env=environment)
    )


def with_speaker(stack):
    """An environment with a sound server that plays into nothing. Only Chromium plays without one."""
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    environment = os.environ | {"XDG_RUNTIME_DIR": folder, "PULSE_SERVER": f"unix:{folder}/socket"}
    modules = [
        "module-null-sink norewinds=1",
        f"module-native-protocol-unix auth-anonymous=1 socket={folder}/socket",
    ]
    words = [program("pulseaudio"), "-n", "--exit-idle-time=-1", *(f"--load={each}" for each in modules)]
    server = stack.enter_context(
        subprocess.Popen(words, env=environment | {"HOME": folder}, stderr=subprocess.DEVNULL)
    )
    stack.callback(server.terminate)
    eventually(Path(folder, "socket").exists)
    return environment


@contextmanager
def launched(name, downloads, *flags):
    """`flags` are for Chromium."""
    with ExitStack() as stack:
        driver = {"chromium": chromium, "firefox": firefox, "webkit": webkit}[name](stack, downloads, flags)
        stack.callback(driver.quit)
        yield driver


def eventually(condition, describe=lambda: ""):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.03)
    return found


class Page:
    def __init__(self, driver):
        self.driver = driver
        driver.set_window_size(1280, 900)

    def open(self, address, ready="#title"):
        self.driver.get(address.as_uri() if isinstance(address, Path) else address)
        self.watch(ready)

    def reload(self, ready="#title"):
        self.assert_no_faults()
        self.driver.refresh()
        self.watch(ready)

    def watch(self, ready):
        self.find(ready)
        self.run(f"if (!window.faults) {{ {WATCH} }}")

    def assert_no_faults(self):
        assert self.run("return [window.hacked ?? null, window.faults ?? []]") == [None, []]

    def run(self, script, *values):
        return self.driver.execute_script(script, *values)

    def until(self, condition):
        return eventually(lambda: self.run(f"return {condition}"), lambda: f"never true: {condition}")

    def texts(self, selector):
        """Of those that are shown."""
        script = "return [...document.querySelectorAll(arguments[0])].filter(n => n.getClientRects().length).map(n => n.matches('input, textarea') ? n.value : n.textContent)"
        return self.run(script, selector)

    def text(self, selector):
        return "".join(self.texts(selector))

    def shows(self, selector, words):
        eventually(
            lambda: words in self.text(selector), lambda: f"{words!r} is not in {self.text(selector)!r}"
        )

    def find(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].find(n => n.getClientRects().length)"
        return eventually(lambda: self.run(script, selector), lambda: f"no {selector} is shown")

    def click(self, selector):
        self.find(f"{selector}:not(:disabled)").click()

    def choose(self, name):
        """In the dialog that asks for a speaker."""
        self.find("#chooser")
        self.driver.find_elements(By.CSS_SELECTOR, ".choices button")[
            self.texts(".choices button").index(name)
        ].click()

    def select(self, selector, text):
        Select(self.find(selector)).select_by_visible_text(text)

    def press(self, *keys, holding=None):
        actions = ActionChains(self.driver)
        actions = actions.key_down(holding) if holding else actions
        actions.send_keys(*keys)
        (actions.key_up(holding) if holding else actions).perform()

    def type(self, selector, text, then=Keys.ENTER):
        """In place of what the field holds."""
        self.click(selector)
        self.press("a", holding=Keys.CONTROL)
        self.press(Keys.BACKSPACE)
        # Not every driver can press the keys of every alphabet.
        self.run("document.execCommand('insertText', false, arguments[0])", text)
        if then:
            self.press(then)

    def box(self, selector):
        return self.run("return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))

    def mouse(self, x, y):
        """Actions that begin with the pointer at this place in the window."""
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(y))
        return actions

    def export(self, format, folder):
        self.click(f"[data-format={format}]")
        self.until("downloads.length")
        name, address = self.driver.execute_async_script(READ_DOWNLOAD)
        (path := folder / f"export{Path(name).suffix}").write_bytes(base64.b64decode(address.split(",")[-1]))
        return path
