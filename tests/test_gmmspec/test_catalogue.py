"""Every kernel that the project declares."""

import pkgutil
from importlib import import_module

import pytest

import diarizer
import gmmspec
from gmmspec import TEMPLATES, Kernel, declared_kernels

KERNELS = declared_kernels()
BUILDS = [
    (name, backend, dtype)
    for name, kernel in KERNELS.items()
    for backend in sorted(kernel.backends)
    for dtype in kernel.signature.dtypes
]


@pytest.mark.parametrize(("name", "backend", "dtype"), BUILDS)
def test_every_variant_of_every_kernel_agrees_with_its_reference(name, backend, dtype, request):
    if backend == "cuda":
        request.getfixturevalue("gpu")
    kernel, dimensions = KERNELS[name], 5 if backend == "cuda" else 11
    assert kernel.variants(backend)
    assert kernel.tested
    for components, count in [(1, 1), (7, 401), (19, 1000)][: 2 if backend == "cuda" else 3]:
        # One kernel has M compiled in, and each value costs it a build.
        components = 3 if name == "demixing" else components
        kernel.verify(kernel.problem(components, dimensions, count, dtype=dtype), backend=backend)


def test_no_declaration_is_missing_from_the_catalogue():
    found = set()
    for package in (gmmspec, diarizer):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            for value in vars(import_module(module.name)).values():
                members = value.values() if type(value) is dict else [value]
                found |= {each for each in members if isinstance(each, Kernel)}
    assert found == set(KERNELS.values())
    assert [kernel.name for kernel in KERNELS.values()] == list(KERNELS)


def test_every_template_belongs_to_a_declaration():
    used = "".join(each.file.text_with_includes() for kernel in KERNELS.values() for each in kernel.templates)
    unused = {path.name for path in TEMPLATES.rglob("*.j2") if path.read_text() not in used}
    # These are included by a name that the variant gives.
    algorithms = {f"sums_{variant.algorithm}.c.j2" for variant in KERNELS["diag"].variants()}
    assert unused == {*algorithms, "moments.c.j2"}
