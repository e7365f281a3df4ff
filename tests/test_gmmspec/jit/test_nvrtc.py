"""NVIDIA's compiler from wheels, on every variant. It needs neither a GPU nor a toolkit."""

from functools import cache
from importlib.util import find_spec

import pytest

from gmmspec import BackendError, CompileError, declared_kernels
from gmmspec.jit import nvrtc

pytestmark = pytest.mark.skipif(not find_spec("cuda"), reason="needs the cuda13 or cuda12 extra")


@cache
def cubin_of(source, architecture):
    return nvrtc.build_cubin(source, architecture)[0]


@pytest.mark.parametrize(("dtype", "architecture"), [("float32", "sm_90"), ("float64", "sm_75")])
@pytest.mark.slow
def test_every_variant_compiles(dtype, architecture):
    for kernel in declared_kernels().values():
        problem = kernel.problem(4, 19, 1, dtype=dtype if dtype in kernel.signature.dtypes else None)
        for variant in kernel.variants("cuda"):
            source = kernel.source(problem, variant.name, backend="cuda")
            assert cubin_of(source, architecture).startswith(b"\x7fELF")


def test_an_error_carries_the_compilers_words():
    with pytest.raises(CompileError, match="a telling message"):
        nvrtc.build_cubin("#error a telling message", "sm_90")


def test_an_architecture_that_it_does_not_know_is_named():
    with pytest.raises(BackendError, match="does not build for sm_30"):
        nvrtc.require("sm_30")
