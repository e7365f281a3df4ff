"""The server's routes, and its life from warming up to the last final answer."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from functools import partial

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from yarl import URL

from diarizer.features import FRAME_RATE
from diarizer.live.frontend import STEP
from diarizer.server.access import OPEN_PATHS, objection
from diarizer.server.assets import Asset, assets
from diarizer.server.connection import stream
from diarizer.server.pipelines import Pipelines
from diarizer.server.recognizer import WhisperProcess
from diarizer.server.service import Limits, Service
from diarizer.server.system import on_signal
from diarizer.server.upload import upload
from diarizer.server.word_queue import WordQueue
from diarizer.server.workers import Reviewers, Scorer, quiet_threads, warm_reviewers, warmed_session
from diarizer.settings import Settings

_UPLOAD_GRACE = 15  # Seconds after the last stream's final answer, on shutdown.
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'unsafe-inline'; img-src data:; media-src blob:; frame-ancestors 'none'"
}


async def _asset(asset: Asset, _: web.Request) -> web.Response:
    return web.Response(text=asset.text, content_type=asset.content_type, headers=_PAGE_HEADERS)


async def _health(service: Service, _: web.Request) -> web.Response:
    return (
        web.json_response({"status": "closing"}, status=503)
        if service.closing_since
        else web.json_response({"status": "ok"})
    )


async def _metrics(service: Service, _: web.Request) -> web.Response:
    """In Prometheus's text format."""
    values = {
        "open_streams": len(service.streams),
        "open_uploads": len(service.uploads),
        "waiting_steps": service.scorer.waiting,
        "pending_reviews": service.reviewers.busy,
        "sound_seconds_total": service.scorer.steps * STEP / FRAME_RATE,
        "steps_total": service.scorer.steps,
        "batches_total": service.scorer.batches,
        **{f"{name}_total": service.totals[name] for name in ("streams", "uploads", "refusals")},
        **(service.words.figures() if service.words else {}),
    }
    lines = (
        f"# TYPE diarize_{name} {'counter' if name.endswith('_total') else 'gauge'}\ndiarize_{name} {value}\n"
        for name, value in values.items()
    )
    return web.Response(text="".join(lines))


def _application(service: Service, token: str | None) -> web.Application:
    page = assets(service.limits.upload_mb)
    open_paths = {*OPEN_PATHS, *page}

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        found = objection(request, token, open_paths)
        return service.refusal(*found) if found else await handler(request)

    application = web.Application(middlewares=[guard])
    application.add_routes(
        [
            *(web.get(path, partial(_asset, asset)) for path, asset in page.items()),
            web.get("/stream", partial(stream, service)),
            web.post("/diarize", partial(upload, service)),
            web.get("/health", partial(_health, service)),
            web.get("/metrics", partial(_metrics, service)),
        ]
    )
    return application


def _first_signal() -> asyncio.Event:
    """A second has its usual effect."""
    signalled, signals = asyncio.Event(), (signal.SIGINT, signal.SIGTERM)

    def take_note() -> None:
        signalled.set()
        for number in signals:
            on_signal(number, None)

    for number in signals:
        on_signal(number, take_note)
    return signalled


async def _wind_down(service: Service, note: Callable[[str], None]) -> None:
    """Before aiohttp's own shutdown, which would discard what clients still send."""
    service.closing_since = asyncio.get_running_loop().time()
    for hurry in service.streams.values():
        hurry()
    if service.streams:
        note(f"finishing {len(service.streams)} open streams")
        await asyncio.wait(list(service.streams))
    if service.uploads:
        await asyncio.wait(list(service.uploads), timeout=_UPLOAD_GRACE)


def _is_our_fault(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError))


@asynccontextmanager
async def _word_queue(
    settings: Settings, limits: Limits, note: Callable[[str], None]
) -> AsyncIterator[WordQueue | None]:
    """With its model loaded, if the settings ask for words."""
    if not settings.transcribes:
        yield None
        return
    with closing(WhisperProcess(settings)) as whisper:
        queue = WordQueue(whisper, limits.waiting_seconds, note, await whisper.load(), settings.language)
        running = asyncio.create_task(queue.run())
        try:
            yield queue
        finally:
            running.cancel()


async def serve(
    host: str,
    port: int,
    token: str | None,
    settings: Settings,
    limits: Limits,
    note: Callable[[str], None],
) -> None:
    # A pipeline with the settings for words would load a model of its own.
    pipelines = Pipelines(replace(settings, transcribe=False, model=None, language=None), note)
    async with _word_queue(settings, limits, note) as words:
        scorer, reviewers = Scorer(limits.streams, limits.batch), Reviewers(pipelines.plain.settings)
        await _run(Service(pipelines, limits, scorer, reviewers, words=words), host, port, token, note)


async def _run(
    service: Service, host: str, port: int, token: str | None, note: Callable[[str], None]
) -> None:
    signalled = _first_signal()
    asyncio.get_running_loop().set_default_executor(quiet_threads(4))
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    runner = web.AppRunner(
        _application(service, token),
        access_log=None,  # It would hold tokens.
        handler_cancellation=True,
        keepalive_timeout=service.limits.idle_seconds,
        auto_decompress=False,
        shutdown_timeout=1,
    )
    await runner.setup()
    background = [asyncio.create_task(service.scorer.run())]
    try:
        session = warmed_session(service.pipelines.current())
        await (site := web.TCPSite(runner, host, port, backlog=1024)).start()
        background.append(asyncio.create_task(warm_reviewers(session, service.reviewers)))
        note(f"listening on {URL.build(scheme='http', host=host or '0.0.0.0', port=runner.addresses[0][1])}")
        await signalled.wait()
        await site.stop()
        await _wind_down(service, note)
    finally:
        await runner.cleanup()
        for task in background:
            task.cancel()
        service.reviewers.close()
