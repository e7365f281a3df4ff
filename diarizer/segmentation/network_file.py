"""Where the neural segmenter's model comes from: the model hub, or a path that the user names."""

import logging
from pathlib import Path

from gmmspec.files import FilePath

REPOSITORY, FILE = "onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx"


def network_file(given: FilePath | None) -> Path:
    """`given` is the model's file, a folder that holds it, or a copy of the hub's repository."""
    if given is None:
        return _from_hub()
    for path in (Path(given), Path(given, Path(FILE).name), Path(given, FILE)):
        if path.is_file():
            return path
    raise ValueError(f"{given} is neither a model's file nor a folder with {Path(FILE).name} or {FILE}")


def _from_hub() -> Path:
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError:
        raise ValueError(
            "downloading the neural segmenter needs huggingface_hub; install gmmspec with its neural extra"
        ) from None
    # Asking the hub for a newer copy would make every run wait for the network.
    if isinstance(cached := try_to_load_from_cache(REPOSITORY, FILE), str):
        return Path(cached)

    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)  # It would print two lines for each attempt.
    try:
        return Path(hf_hub_download(REPOSITORY, FILE))
    except Exception as error:  # The errors of its HTTP library, which varies by version, come through too.
        raise ValueError(
            f"cannot download {REPOSITORY} ({type(error).__name__}); "
            f"check the connection, or give a copy of its {FILE} with --segmenter-model"
        ) from error
    finally:
        logger.setLevel(level)
