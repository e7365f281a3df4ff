import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

# Kernels are kept from run to run, but never in the user's cache, and no test sees the user's timings.
os.environ["GMMSPEC_CACHE_DIR"] = os.environ.get("GMMSPEC_TEST_CACHE") or str(
    Path(__file__).parents[1] / "build" / "test-cache"
)
os.environ.pop("GMMSPEC_DB", None)
# Otherwise most tests, whose data is small, would run only the NumPy references.
os.environ["GMMSPEC_COMPILE_AT_ONCE"] = "1"
# Tests run side by side, where idle BLAS threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A shell's background job ignores Ctrl-C, and so would the processes that the tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the evaluation data in ../shared")
    return folder


@pytest.fixture(scope="session")
def whisper_model():
    folder = Path(
        os.environ.get("GMMSPEC_TEST_WHISPER") or Path(__file__).parents[1] / "build" / "whisper-tiny"
    )
    if not (folder / "model.bin").is_file():
        pytest.skip("needs the Whisper model that .ci/convert-whisper makes")
    return folder


@pytest.fixture
def database(monkeypatch):
    """An empty tuning database, and no shipped timings."""
    from gmmspec.tuning import choose

    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("GMMSPEC_DB", f"sqlite:///{folder}/tuning.sqlite")
        monkeypatch.setattr(choose, "shipped_timings", list)
        choose.refresh()
        yield Path(folder, "tuning.sqlite")
    choose.refresh()


@pytest.fixture
def emulate():
    from emulator import emulated_gpu

    if not shutil.which("g++"):
        pytest.skip("the emulator needs g++")
    return emulated_gpu


@pytest.fixture
def card(emulate):
    """The emulated card, whose memory, limits and thread order a test may set."""
    with emulate() as settings:
        yield settings


@pytest.fixture
def gpu(request):
    """The real GPU if GMMSPEC_TEST_GPU is set, and otherwise the emulator."""
    if not os.environ.get("GMMSPEC_TEST_GPU"):
        request.getfixturevalue("card")
