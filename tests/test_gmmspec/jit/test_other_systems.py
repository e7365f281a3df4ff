"""Every declared kernel, built for systems other than this one, and run there where an emulator can."""

import os
import platform
import shutil
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest
from foreign import SYSTEMS, ForeignLibrary

from gmmspec import declared_kernels
from gmmspec.backends import OPENMP
from gmmspec.jit import library
from gmmspec.kernel.template import Template

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("ziglang"), reason="needs the compiler extra"),
    pytest.mark.skipif(
        (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="is for x86-64 Linux"
    ),
]

KERNELS = declared_kernels()
# Linking for Windows takes Zig two minutes at first, and Wine is large.
TRIES_WINE = bool(os.environ.get("GMMSPEC_TEST_WINE"))


def cases(kernel, every_algorithm):
    """Variants that differ only in their tile share all code. The number types take turns."""
    distinct = {variant.name.rstrip("0123456789"): variant for variant in kernel.variants()}
    for index, variant in enumerate(distinct.values() if every_algorithm else kernel.variants()[:1]):
        dtype = kernel.signature.dtypes[index % len(kernel.signature.dtypes)]
        yield kernel.problem(5, 8, 600, dtype=dtype), variant


@pytest.fixture
def build_for(monkeypatch):
    def choose(system):
        monkeypatch.setattr(library, "find_compiler", cache(system.compiler))
        monkeypatch.setattr(
            Template, "_program", Template._program.__wrapped__
        )  # Nothing foreign is remembered.

    return choose


@pytest.fixture(scope="module")
def runner_for(tmp_path_factory):
    return cache(lambda system: system.runner(tmp_path_factory.mktemp("runner")))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", ["linux-arm", "windows"] if TRIES_WINE else ["linux-arm"])
def test_it_gives_the_references_results(name, kernel, build_for, runner_for, monkeypatch):
    system = SYSTEMS[name]
    if not (shutil.which(system.emulator[0]) and Path(system.needs).exists()):
        pytest.skip(f"needs {system.emulator[0]} and {system.needs}")
    trials = [(KERNELS[kernel].trial(problem), variant) for problem, variant in cases(KERNELS[kernel], True)]
    assert all(trial.suits_the_reference for trial, _ in trials)
    build_for(system)
    monkeypatch.setattr(library, "_load", lambda path, _: ForeignLibrary(system, runner_for(system), path))
    for trial, variant in trials:
        trial.verify(OPENMP, variant, 3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", ["macos-arm", "windows"])
def test_it_builds(name, kernel, build_for):
    ((problem, variant),) = cases(KERNELS[kernel], False)
    values = KERNELS[kernel].example_values(problem)
    build_for(SYSTEMS[name])
    source = KERNELS[kernel].template_of(OPENMP, variant).source(KERNELS[kernel].signature, variant, values)
    compiler = library.find_compiler()
    if name == "windows":  # Only the runs under Wine link.
        compiler = replace(compiler, flags=(*compiler.flags, "-c"))
    assert (
        compiler.build(source)[:2] == {"macos-arm": b"\xcf\xfa", "windows": b"\x64\x86"}[name]
    )  # Mach-O and COFF
