"""`Prior` as the first release had it: five fields, of which the fourth was called `everyone`."""

from functools import wraps
from typing import Any

import numpy as np

from diarizer.features.embedding import VoiceSpace
from diarizer.prior import Prior, as_prior, implied_by_version_1
from gmmspec import GMM

_FIELDS = list(Prior.__dataclass_fields__)
_FIRST_FIELDS, _LATER_FIELDS = _FIELDS[:5], _FIELDS[5:]


def _later_fields(voice: VoiceSpace, universal_background: GMM) -> dict[str, Any]:
    """The shipped models keep the rules that were fitted for them. Any others get those of version 1."""
    if np.array_equal(voice.spread, (shipped := as_prior(None)).voice.spread):
        return {name: getattr(shipped, name) for name in _LATER_FIELDS}
    merge_rule, usual_cepstrum = implied_by_version_1(universal_background)
    return {"merge_rule": merge_rule, "usual_cepstrum": usual_cepstrum}


def keep_old_prior() -> None:
    """The class itself is changed, because `Prior.load()` and `dataclasses.replace` must serve old programs too."""
    present_init = Prior.__init__

    def init(self: Prior, *values: Any, everyone: GMM | None = None, **named: Any) -> None:
        if everyone is not None:
            named["universal_background"] = everyone
        given = dict(zip(_FIELDS, values, strict=False)) | named
        if given.keys() == set(_FIRST_FIELDS):
            named |= _later_fields(given["voice"], given["universal_background"])
        present_init(self, *values, **named)

    additions = {
        "__init__": wraps(present_init)(init),
        "__setstate__": lambda self, state: init(self, **state),
        "everyone": property(lambda self: self.universal_background),
    }
    for name, value in additions.items():
        setattr(Prior, name, value)
