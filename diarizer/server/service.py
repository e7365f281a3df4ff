"""What the server's routes share: the pipelines, limits, workers and counts."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from diarizer.server.arrival import Arrival
from diarizer.server.pipelines import Pipelines
from diarizer.server.word_queue import WordQueue
from diarizer.server.workers import Reviewers, Scorer


@dataclass(frozen=True)
class Limits:
    streams: int
    batch: int
    uploads: int
    upload_mb: float
    idle_seconds: float
    waiting_seconds: float = 60  # Of one stream's speech, for words.


@dataclass
class Service:
    pipelines: Pipelines
    limits: Limits
    scorer: Scorer
    reviewers: Reviewers
    # The open streams, and how to hurry each.
    streams: dict[asyncio.Task[Any], Callable[[], None]] = field(default_factory=dict)
    uploads: dict[asyncio.Task[Any], Arrival] = field(default_factory=dict)
    closing_since: float | None = None
    totals: Counter[str] = field(default_factory=Counter)
    words: WordQueue | None = None  # If the server transcribes.

    def refusal(self, status: int, message: str) -> web.Response:
        self.totals["refusals"] += 1
        response = web.Response(
            status=status, text=json.dumps({"error": message}) + "\n", content_type="application/json"
        )
        response.force_close()
        return response
