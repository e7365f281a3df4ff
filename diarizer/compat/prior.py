"""`Prior` as the first release had it: five fields, of which the fourth was called `everyone`."""

from functools import wraps
from typing import Any

from diarizer.prior import Prior, implied_by_version_1
from gmmspec import GMM

_FIELDS = list(Prior.__dataclass_fields__)


def keep_old_prior() -> None:
    """The class itself is changed, because `Prior.load()` and `dataclasses.replace` must serve old programs too."""
    present_init = Prior.__init__

    def init(self: Prior, *values: Any, everyone: GMM | None = None, **named: Any) -> None:
        if everyone is not None:
            named["universal_background"] = everyone
        given = dict(zip(_FIELDS, values, strict=False)) | named
        if "universal_background" in given and not given.keys() & {"merge_rule", "usual_cepstrum"}:
            named["merge_rule"], named["usual_cepstrum"] = implied_by_version_1(given["universal_background"])
        present_init(self, *values, **named)

    additions = {
        "__init__": wraps(present_init)(init),
        "__setstate__": lambda self, state: init(self, **state),
        "everyone": property(lambda self: self.universal_background),
    }
    for name, value in additions.items():
        setattr(Prior, name, value)
