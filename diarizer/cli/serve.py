"""`diarize serve`: the server for live streams and uploads."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from diarizer.cli.common import DEFAULT_PORT, Positive, PriorFile, Threshold, Token, require_aiohttp
from diarizer.output.console import note
from diarizer.settings import Settings
from gmmspec import BackendName


def serve(
    *,
    host: str = "127.0.0.1",
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = DEFAULT_PORT,
    token: Token = None,
    voices: Path | None = None,
    threshold: Threshold = None,
    prior: PriorFile = None,
    max_streams: Annotated[int, Positive] = 200,
    max_batch: Annotated[int, Positive] = 32,
    max_uploads: Annotated[int, Positive] = 4,
    max_upload_mb: Annotated[float, Positive] = 2048,
    idle_seconds: Annotated[float, Positive] = 60,
    backend: BackendName = "auto",
    transcribe: bool = False,
    model: str | None = None,
    language: str | None = None,
    max_waiting_seconds: Annotated[float, Positive] = 60,
) -> None:
    """Serve live streams, uploads, and a page that listens to the microphone.

    Parameters
    ----------
    host
        The address to listen on. Any but loopback needs a token.
    port
        With 0, any that is free.
    voices
        A folder from `diarize enroll`, to put names on the known speakers.
    max_streams
        At one time.
    max_batch
        The most streams to score in one kernel call.
    max_uploads
        At one time.
    max_upload_mb
        The size of one.
    idle_seconds
        How long a client may send nothing, or read nothing.
    backend
        Where the mixtures run.
    transcribe
        Give the words too, from one Whisper for all streams and uploads. The next two imply it.
    model
        Whisper's size, or the hub name or folder of a model in CTranslate2's format.
    language
        Its code, such as en, for clients that name none. By default it is recognized for each.
    max_waiting_seconds
        How much of one stream's speech may wait for its words.
    """
    require_aiohttp()
    import asyncio

    from diarizer.server import app
    from diarizer.server.access import is_loopback
    from diarizer.server.service import Limits

    token = token and token.strip()  # One that was pasted or read from a file often ends in white space.
    if not (token or is_loopback(host)):
        raise ValueError(
            f"others can reach {host or 'every address'}, so it needs a token: set DIARIZE_TOKEN or give --token"
        )
    # Uploads are diarized in a folder of their own, so the paths must be absolute.
    settings = Settings(
        prior=prior and prior.absolute(),
        voices=voices and voices.absolute(),
        threshold=threshold,
        backend=backend,
        transcribe=transcribe,
        model=model,
        language=language,
    )
    limits = Limits(max_streams, max_batch, max_uploads, max_upload_mb, idle_seconds, max_waiting_seconds)
    asyncio.run(app.serve(host, port, token, settings, limits, note))
