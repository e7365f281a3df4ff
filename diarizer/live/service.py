"""What the server's routes share: limits, stages and counts."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aiohttp import web

from diarizer.live.session import Models
from diarizer.live.stages import Reviewers, Scorer
from diarizer.prior import as_prior
from diarizer.recognition.store import as_recognizer
from gmmspec.toolkit import BackendName


@dataclass(frozen=True)
class Limits:
    streams: int
    batch: int
    uploads: int
    upload_mb: float
    idle_seconds: float


@dataclass(frozen=True)
class ModelOptions:
    """As `diarize` takes them."""

    prior: Path | None
    voices: Path | None
    backend: BackendName

    def load(self) -> Models:
        prior = as_prior(self.prior, self.backend)
        return Models(prior, as_recognizer(self.voices, prior), self.backend)


@dataclass
class Service:
    models: Models
    model_options: ModelOptions
    limits: Limits
    scorer: Scorer
    reviewers: Reviewers
    streams: dict[asyncio.Task[Any], Callable[[], None]] = field(
        default_factory=dict
    )  # And how to hurry each.
    uploads: set[asyncio.Task[Any]] = field(default_factory=set)
    closing_since: float | None = None
    totals: Counter[str] = field(default_factory=Counter)

    def refusal(self, status: int, message: str) -> web.Response:
        self.totals["refusals"] += 1
        response = web.Response(
            status=status, text=json.dumps({"error": message}) + "\n", content_type="application/json"
        )
        response.force_close()
        return response
