import numpy as np
import pytest

from gmmspec import Constant, In, Kernel, Out, Scalar, Size, Template, Variant

# A variant's `flaw` chooses what it gets wrong.
ROW_SUMS = """
#include <stdint.h>
{% if flaw == "syntax" %}this is not C{% endif %}

int row_sums(int64_t N, const {{ real }} *table, double scale, {{ real }} *sums, int64_t threads)
{
    for (int64_t n = 0; n < N - {{ 1 if flaw == "skips" else 0 }}; n++) {
        sums[n] = {{ "n > 1000" if flaw == "late" else 0 }};
        for (int d = 0; d < {{ D }}; d++) sums[n] += scale * table[n * {{ D }} + d]{{ " * 1.01" if flaw == "off" }};
    }
    return 0;
}
"""


@pytest.fixture
def declare(tmp_path, database):
    """A function that declares a user's kernel, with a variant for each flaw that is named."""

    def row_sums(*flaws, text=ROW_SUMS, **changes):
        (path := tmp_path / "row sums.c.j2").write_text(text)
        declaration = {
            "signature": [
                Size("N"),
                Constant("D"),
                In("table", "real", "N", "D"),
                Scalar("scale"),
                Out("sums", "real", "N"),
            ],
            "templates": [Template("openmp", path, [Variant(flaw, flaw=flaw) for flaw in flaws or ["none"]])],
            "reference": lambda table, scale: scale * table.sum(axis=1),
            "example": lambda p: (np.random.default_rng(0).random((p.frames, p.dimensions), p.dtype), 2.0),
        }
        return Kernel("row_sums", **declaration | changes)

    row_sums.text = ROW_SUMS
    return row_sums
