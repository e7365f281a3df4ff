"""NVIDIA's own compiler on every variant. It needs no GPU."""

import re
import shutil

import pytest

from gmmspec import BackendError, declared_kernels
from gmmspec.jit import nvcc

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize(("form", "dimensions"), [("diag", 39), ("full", 32)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.slow
def test_every_variant_compiles_without_spills(dtype, form, dimensions, architecture):
    # The staged variants share one source: their block sizes and slices are given at launch.
    kernel = declared_kernels()[form]
    problem = kernel.problem(1, dimensions, 1, dtype=dtype)
    for source in {kernel.source(problem, each.name, backend="cuda") for each in kernel.variants("cuda")}:
        cubin, report = nvcc.build_cubin(source, architecture)
        assert cubin.startswith(b"\x7fELF")
        assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", report)) == {"0"}, report
        # A block of 512 threads has 128 registers for each.
        assert "fused" in source.lower() or max(map(int, re.findall(r"Used (\d+) registers", report))) <= 128


@pytest.mark.parametrize("name", ["spectra", "demixing"])
@pytest.mark.slow
def test_the_array_kernels_compile_for_60_sensors_without_spills(name):
    kernel = declared_kernels()[name]
    source = kernel.source(kernel.problem(4, 60, 1), kernel.variants("cuda")[0].name, backend="cuda")
    _, report = nvcc.build_cubin(source, "sm_90")
    assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", report)) == {"0"}, report


def test_it_is_asked_what_it_builds_for():
    nvcc.require("sm_80")
    with pytest.raises(BackendError, match="does not build for sm_999; use a newer one"):
        nvcc.require("sm_999")
