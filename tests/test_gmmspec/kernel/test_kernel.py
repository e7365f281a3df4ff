"""Calling a user's own kernel, through the public names alone."""

import warnings

import cloudpickle
import numpy as np
import pytest
from support import clusters

from gmmspec import (
    GMM,
    TEMPLATES,
    BackendError,
    CompileError,
    Constant,
    FallbackWarning,
    In,
    Kernel,
    Out,
    Size,
    Template,
    Variant,
    declared_kernels,
)
from gmmspec.backends import OPENMP
from gmmspec.backends.engine import Engine

TABLE = np.random.default_rng(1).random((50, 3))
EXPECTED = 3 * TABLE.sum(axis=1)


@pytest.mark.parametrize("backend", ["auto", "openmp", "numpy"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_call_returns_what_the_reference_does(declare, backend, dtype):
    kernel = declare()
    sums = kernel(TABLE.astype(dtype), 3, backend=backend)
    assert sums.dtype == dtype
    np.testing.assert_allclose(sums, EXPECTED, rtol=1e-6)
    assert kernel(TABLE[:0].astype(dtype), 3, backend=backend).shape == (0,)


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [("off", r"sums\[0\] is"), ("skips", r"sums\[400\] is 1.38.*e\+306"), ("syntax", "this is not C")],
)
def test_a_faulty_variant_never_runs_for_a_user(declare, flaw, cause):
    kernel = declare(flaw, "none")
    with pytest.warns(FallbackWarning, match=f"(?s)leaving out the variant {flaw}.*{cause}"):
        np.testing.assert_allclose(kernel(TABLE, 3), EXPECTED)
    with pytest.raises(BackendError, match=cause):
        kernel(TABLE, 3, variant=flaw)
    with pytest.raises(BackendError, match=cause):
        kernel.verify(kernel.problem(D=3, N=401, dtype="float64"))


def test_small_values_are_held_to_their_own_size(declare):
    kernel = declare("off", example=lambda p: (np.full((p.frames, p.dimensions), 1e-9, p.dtype), 1.0))
    with pytest.raises(BackendError, match="disagrees"):
        kernel.verify(kernel.problem(D=3, N=10))
    declare("off", tolerance=0.02).verify(kernel.problem(D=3, N=10))


def test_auto_steps_down_for_the_broken_kernel_alone(declare):
    kernel = declare("syntax")
    with pytest.warns(FallbackWarning, match="using NumPy") as caught:
        for _ in range(2):
            np.testing.assert_allclose(kernel(TABLE, 3), EXPECTED)
    assert len(caught) == 1
    with pytest.raises(BackendError, match="this is not C"):
        kernel(TABLE, 3, backend="openmp")
    frames = clusters(2, 11, 100)[0]
    with warnings.catch_warnings(action="error"):
        ours, compiled = (GMM(2, 11, backend=each).train(frames, 2).means for each in ("auto", "openmp"))
    np.testing.assert_array_equal(ours, compiled)


def test_a_backend_without_a_template_is_refused_by_name(declare):
    with pytest.raises(BackendError, match="row_sums kernel has no cuda template"):
        declare()(TABLE, 3, backend="cuda")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("double scale", "float scale", "conflicting types for .row_sums"),
        (", int64_t threads", "", "conflicting types for .row_sums"),
        ("int row_sums", "int other_name", "defines no function named row_sums"),
        ("{{ D }}", "{{ width }}", "'width' is undefined"),
        ("{{ D }}", "{{ D // 0 }}", "cannot render .*by zero"),
        ("    return 0;", "", "return-type"),
        ("return 0;", "return -1;", "returned -1"),
        (
            "    for (int64_t n",
            "#pragma omp parallel for num_threads(thread)\n    for (int64_t n",
            "thread. undeclared",
        ),
        ("{{ D }}", "{% if %}", r"row sums.c.j2, line \d+"),
        ("#include <stdint.h>", '{% include "absent.j2" %}', "there is no template absent.j2"),
    ],
)
def test_a_template_that_does_not_fit_its_declaration_says_how(declare, old, new, cause):
    kernel = declare(text=declare.text.replace(old, new))
    with pytest.raises(CompileError, match=cause):
        kernel.verify(kernel.problem(D=3, N=10))


def test_a_reference_of_the_wrong_shape_is_named(declare):
    with pytest.raises(ValueError, match=r"the reference returned sums with shape \(3,\), not \(50,\)"):
        declare(reference=lambda table, scale: table.sum(axis=0))(TABLE, 3, backend="numpy")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_build_that_the_example_does_not_make_is_checked_on_the_call(declare, dtype):
    text = declare.text.replace("d < {{ D }}", "d < 2")
    kernel = declare(text=text, example=lambda problem: (np.ones((problem.frames, 2), dtype), 1.0))
    assert kernel(TABLE[:0], 3, backend="openmp").shape == (0,)
    with pytest.raises(BackendError, match="disagrees"):
        kernel(TABLE, 3, backend="openmp")


def test_an_unwritten_result_cannot_pass_for_nan(declare):
    kernel = declare("skips", example=lambda p: (np.full((p.frames, 3), np.nan, p.dtype), 1.0))
    with pytest.raises(BackendError, match="disagrees"):
        kernel.verify(kernel.problem(D=3, N=9))


def test_a_variant_is_held_only_to_what_it_admits(declare):
    text = declare.text.replace("n < N -", "n < N / 8 * 8 -")
    kernel = declare(text=text, admits=lambda variant, values: variant.flaw and values["N"] % 8 == 0)
    with pytest.warns(FallbackWarning, match="does not suit this call"):
        np.testing.assert_allclose(kernel(TABLE, 3), EXPECTED)
    with pytest.raises(BackendError, match="none was checked"):
        kernel.verify(kernel.problem(D=3, N=9))
    assert kernel.tune(kernel.problem(D=3, N=800)).winner == "none"
    kernel.reference = lambda table, scale: scale * table.sum(axis=1) if len(table) == 48 else pytest.fail()
    for rows in (
        48,
        16,
    ):  # The first call is checked against the reference, and the second has no need of it.
        np.testing.assert_allclose(kernel(TABLE[:rows], 3), EXPECTED[:rows])


def test_a_reference_can_neither_change_nor_return_the_callers_input(declare):
    column = TABLE[:, :1].copy()
    sums = declare(reference=lambda table, scale: table[:, 0])(column, 1, backend="numpy")
    assert sums.flags.writeable
    assert not np.shares_memory(sums, column)
    with pytest.raises(ValueError, match="read-only"):
        declare(reference=lambda table, scale: table.fill(0))(column, 1, backend="numpy")
    with pytest.raises(ValueError, match="the reference returned None for sums"):
        declare(reference=lambda table, scale: None)(column, 1, backend="numpy")


def test_a_misused_shipped_template_costs_no_other_kernel_its_backend(database):
    kernel = Kernel(
        "analyse",
        signature=[
            Size("N"),
            Constant("size"),
            Constant("hop"),
            Constant("channels"),
            In("x", "float32", "N"),
            Out("y", "float32", "N"),
        ],
        templates=[Template("openmp", TEMPLATES / "cpu/signal/stft.c.j2")],
        reference=lambda size, hop, channels, x: x,
        example=lambda problem: (8, 4, 1, np.ones(problem.frames, "f")),
        tested=True,
    )
    with pytest.warns(FallbackWarning, match="conflicting types") as caught:
        kernel(8, 4, 1, np.ones(9, "f"))
    assert caught[0].filename == __file__
    assert Engine().run(lambda backend: backend) is OPENMP
    with pytest.raises(ValueError, match="a power of two"):
        declared_kernels()["stft"](np.ones((1000, 2), "f"), np.ones(500, "f"), 500)


def test_a_template_may_use_the_shipped_vectors(declare):
    text = '{% include "cpu/common/vector.c.j2" %}\n' + declare.text.replace("= 0;", "= splat(0)[LANES - 1];")
    kernel = declare(text=text)
    np.testing.assert_allclose(kernel(TABLE, 3, backend="openmp"), EXPECTED)
    assert "LANES = " in kernel.source(kernel.problem(D=3))


def test_constants_may_be_numpys_numbers_and_truth_values(declare):
    path = (
        declare(text=declare.text.replace("scale *", "{{ sign }} * {{ is_on }} * scale *")).templates[0].path
    )
    variant = Variant("v", flaw="none", sign=np.int64(1), is_on=True)
    kernel = declare(text=path.read_text(), templates=[Template("openmp", path, [variant])])
    np.testing.assert_allclose(kernel(TABLE, 3, backend="openmp"), EXPECTED)


def test_a_used_kernel_can_be_sent_to_a_worker(declare):
    (kernel := declare())(TABLE, 3)
    np.testing.assert_allclose(
        cloudpickle.loads(cloudpickle.dumps(kernel))(TABLE, 3, backend="openmp"), EXPECTED
    )


def test_a_cuda_template(declare, tmp_path, gpu):
    (path := tmp_path / "row_sums.cu.j2").write_text("""
        extern "C" __global__ void row_sums(long long N, const {{ real }} *table, double scale, {{ real }} *sums)
        {
            const long long n = (long long)blockIdx.x * blockDim.x + threadIdx.x;
            if (n >= N) return;
            sums[n] = 0;
            for (int d = 0; d < {{ D }}; d++) sums[n] += scale * table[n * {{ D }} + d];
        }""")
    variants = [Variant(f"block-{size}", block_size=size) for size in (32, 64)]
    template = Template("cuda", path, variants, grid=lambda sizes: (-(-sizes["N"] // sizes["block_size"]),))
    kernel = declare(templates=[template])
    np.testing.assert_allclose(kernel(TABLE, 3, backend="cuda"), EXPECTED)
    assert kernel(TABLE[:0], 3, backend="cuda").shape == (0,)
    assert len(kernel.tune(kernel.problem(D=3, N=100), backend="cuda").seconds) == 2
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(kernel(TABLE, 3), EXPECTED)


def test_a_constant_of_zero_is_checked_only_once(declare):
    checks = []
    kernel = declare(
        signature=[*declare().signature.parameters, Constant("shift")],
        reference=lambda table, scale, shift: checks.append(shift) or scale * table.sum(axis=1),
        example=lambda problem: (np.ones((problem.frames, 3)), 1.0, 0),
    )
    for _ in range(3):
        np.testing.assert_allclose(kernel(TABLE, 3, 0, backend="openmp"), EXPECTED)
    assert checks == [0]


def test_a_function_that_is_not_there_costs_no_other_kernel_its_backend(declare):
    text = "double nowhere(double);\n" + declare.text.replace("scale *", "nowhere(scale) *")
    with pytest.warns(FallbackWarning, match="nowhere"):
        np.testing.assert_allclose(declare(text=text, tested=True)(TABLE, 3), EXPECTED)
    assert Engine().run(lambda backend: backend) is OPENMP


def test_a_reference_that_needs_a_long_input_is_not_blamed_for_a_short_one(database, tmp_path):
    (path := tmp_path / "head.c.j2").write_text("""
        #include <stdint.h>
        int head(int64_t M, const double *x, double *first, int64_t threads)
        {
            for (int64_t m = 0; m < M; m++) first[m] = x[m];
            return 0;
        }""")
    kernel = Kernel(
        "head",
        signature=[Size("M"), In("x", "float64", "N"), Out("first", "float64", "M")],
        templates=[Template("openmp", path)],
        reference=lambda count, x: x[:count],
        example=lambda problem: (problem.components, np.ones(problem.frames)),
    )
    np.testing.assert_array_equal(kernel(800, np.arange(4000.0), backend="openmp"), np.arange(800))
    assert not kernel.tune(kernel.problem(M=800, N=4000)).errors
