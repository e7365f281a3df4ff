"""`diarize score`: the error rate of a result."""

from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter, validators

from diarizer.output.console import note


def score(
    reference: Path,
    hypothesis: Path,
    /,
    *,
    collar: Annotated[float, Parameter(validator=validators.Number(gte=0, lt=np.inf))] = 0.0,
    skip_overlap: bool = False,
    uem: Path | None = None,
) -> None:
    """Print the diarization error rate and its three parts, in percent.

    Parameters
    ----------
    reference
        An RTTM file, or a folder of them.
    hypothesis
        Likewise.
    collar
        Seconds to forgive on each side of a reference boundary.
    skip_overlap
        Leave out where reference speakers overlap.
    uem
        Score only the regions in this UEM file, or in a folder of them.
    """
    from diarizer.corpus import scoring

    results, notes = scoring.score_files(reference, hypothesis, collar, skip_overlap, uem)
    for text in notes:
        note(text)
    print(scoring.table(results))
