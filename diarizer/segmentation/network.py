"""The network pyannote/segmentation-3.0 (MIT licence), run by onnxruntime.

It hears ten seconds at a time and follows up to three voices through them, each on a track. A track says
nothing of who speaks, and the same person may be on another track in the next window.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from diarizer.audio.recording import RATE
from diarizer.features import FRAME_RATE
from diarizer.segmentation.network_file import REPOSITORY, network_file
from gmmspec import Array, default_threads
from gmmspec.files import FilePath

WINDOW = 10 * FRAME_RATE  # In frames.
FRAME_SAMPLES = RATE // FRAME_RATE
# For each of the network's classes, the tracks that speak: none, one of the three, or two of them.
TRACKS_OF_CLASS = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], dtype=bool
)
# The network answers in steps of its own. Its convolutions fix their stride and width, in samples.
_STEPS, _STRIDE, _WIDTH = 589, 270, 991


def _nearest_steps() -> Array:
    """For each frame of a window, the step whose centre is closest to its own."""
    centres = (np.arange(WINDOW) + 0.5) * FRAME_SAMPLES
    return np.asarray(np.rint((centres - _WIDTH / 2) / _STRIDE).clip(0, _STEPS - 1), int)


def _onnxruntime() -> Any:
    # Its official builds report their use to Microsoft, unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ImportError:
        raise ValueError(
            "the neural segmenter needs onnxruntime; install gmmspec with its neural extra"
        ) from None
    return onnxruntime


class Network:
    """It holds the model as bytes, so that it can be sent to workers who have neither the file nor the hub."""

    def __init__(self, model: FilePath | None = None) -> None:
        _onnxruntime()  # Without it, a download would be in vain.
        path = network_file(model)
        self._model = path.read_bytes()
        try:
            answer = self._start()(np.zeros(WINDOW * FRAME_SAMPLES, np.float32))
        except Exception as error:  # The errors of onnxruntime have no narrower class in common.
            raise ValueError(f"{path} is damaged, or is not the model of {REPOSITORY}") from error
        if answer.shape != (_STEPS, len(TRACKS_OF_CLASS)):
            raise ValueError(f"{path} is not the model of {REPOSITORY}: it answers in shape {answer.shape}")

    def classifier(self) -> Callable[[Array], Array]:
        """A function from a window's samples to the probability of each class, (WINDOW, classes)."""
        log_probabilities, steps = self._start(), _nearest_steps()
        return lambda samples: np.exp(log_probabilities(samples))[steps]

    def _start(self) -> Callable[[Array], Array]:
        runtime = _onnxruntime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = default_threads()
        options.log_severity_level = 4  # It would print each error as well as raise it.
        # An idle thread that spins would take its core from the decoder and the spectrogram.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = runtime.InferenceSession(self._model, options, providers=["CPUExecutionProvider"])
        name = session.get_inputs()[0].name
        return lambda samples: session.run(None, {name: samples[None, None]})[0][0]
