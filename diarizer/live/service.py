"""What the server's routes share: limits, stages and counts."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from diarizer.live.session import Models
from diarizer.live.stages import Reviewers, Scorer


@dataclass(frozen=True)
class Limits:
    streams: int
    batch: int
    uploads: int
    upload_bytes: int
    idle_seconds: float


@dataclass
class Service:
    models: Models
    limits: Limits
    model_options: list[str]  # Those of `diarize` that give these models.
    scorer: Scorer
    reviewers: Reviewers
    streams: dict[asyncio.Task[Any], Callable[[], None]] = field(
        default_factory=dict
    )  # And how to hurry each.
    uploads: int = 0
    closing_since: float | None = None
    totals: Counter[str] = field(default_factory=Counter)

    def refusal(self, status: int, message: str) -> web.Response:
        self.totals["refusals"] += 1
        response = web.Response(
            status=status, text=json.dumps({"error": message}) + "\n", content_type="application/json"
        )
        response.force_close()
        return response
