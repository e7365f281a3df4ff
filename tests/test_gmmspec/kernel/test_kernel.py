"""A user's own kernel, through the public names alone."""

import shutil
import warnings
from contextlib import suppress

import cloudpickle
import numpy as np
import pytest
from support import EXAMPLES, assert_refused, clusters, command, finish, start_python

from gmmspec import (
    GMM,
    TEMPLATES,
    BackendError,
    CompileError,
    Constant,
    FallbackWarning,
    In,
    InOut,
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


def test_tuning_keeps_timings_and_failures_and_calls_follow_them(declare):
    kernel = declare("late", "off", "none")
    problem = kernel.problem(D=3, N=2000, dtype="float64")
    assert [variant.name for variant in kernel.choose(problem).ranking] == ["late", "off", "none"]
    first, second = kernel.tune(problem), kernel.tune(problem)
    assert (first.winner, set(first.errors), first.timed_now) == ("none", {"late", "off"}, True)
    assert first.gain == first.reference_seconds / first.seconds["none"]
    assert second == first._replace(timed_now=False)
    assert {timing.variant for timing in kernel.timings()} == {"late", "off", "none", "reference"}
    large = np.tile(TABLE, (40, 1))
    np.testing.assert_allclose(kernel(large, 3), np.tile(EXPECTED, 40))
    assert kernel.tune(problem, again=True).timed_now
    with pytest.raises(BackendError, match="no openmp variant works"):
        declare("off").tune(problem)


@pytest.mark.parametrize("flaws", [["late"], ["late", "none"]])
def test_a_variant_that_tuning_found_wrong_runs_at_no_size(declare, flaws):
    kernel, large = declare(*flaws), np.tile(TABLE, (25, 1))
    assert not kernel.tune(kernel.problem(D=3, N=900, dtype="float64")).errors
    kernel(TABLE, 3, variant="late")
    with suppress(BackendError):
        kernel.tune(kernel.problem(D=3, N=50_000, dtype="float64"))
    with warnings.catch_warnings(action="ignore", category=FallbackWarning):
        np.testing.assert_allclose(declare(*flaws)(large, 3), np.tile(EXPECTED, 25))
    with pytest.raises(BackendError, match=r"when it was tuned on .*N=50000, late disagrees"):
        kernel(large, 3, variant="late")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_build_that_the_example_does_not_make_is_checked_on_the_call(declare, dtype):
    text = declare.text.replace("d < {{ D }}", "d < 2")
    kernel = declare(text=text, example=lambda problem: (np.ones((problem.frames, 2), dtype), 1.0))
    assert kernel(TABLE[:0], 3, backend="openmp").shape == (0,)
    with pytest.raises(BackendError, match="disagrees"):
        kernel(TABLE, 3, backend="openmp")


@pytest.mark.parametrize(
    ("example", "cause"),
    [
        (
            lambda p: (np.ones((p.frames, 3), "float32"), 1.0),
            "must follow the problem.*made row_sums float32",
        ),
        (lambda p: (np.ones((10, 3)), 1.0), "must follow the problem.*N=10$"),
        (lambda p: (np.ones((p.frames, 3)),), "the example of row_sums does not fit its signature"),
        (lambda p: np.ones((p.frames, 3)), "must return a tuple"),
    ],
)
def test_a_wrong_example_is_named_and_never_timed(declare, example, cause):
    kernel = declare(example=example)
    with pytest.raises(ValueError, match=cause):
        kernel.tune(kernel.problem(D=3, N=5000, dtype="float64"))
    assert kernel.timings() == []


def test_an_unwritten_result_cannot_pass_for_nan(declare):
    kernel = declare("skips", example=lambda p: (np.full((p.frames, 3), np.nan, p.dtype), 1.0))
    with pytest.raises(BackendError, match="disagrees"):
        kernel.verify(kernel.problem(D=3, N=9))


def test_a_tested_variant_is_neither_checked_nor_timed_on_what_it_does_not_admit(declare):
    text = declare.text.replace("n < N -", "n < N / 8 * 8 -")
    kernel = declare(text=text, admits=lambda variant, values: values["N"] % 8 == 0, tested=True)
    kernel.verify(kernel.problem(D=3, N=9))
    assert kernel.tune(kernel.problem(D=3, N=800)).winner == "none"
    with pytest.raises(BackendError, match="does not suit"):
        kernel.tune(kernel.problem(D=3, N=801))


def test_an_inaccurate_variant_is_timed_but_serves_no_call(declare):
    kernel = declare("rough", "fine", is_accurate=lambda variant, values: variant.name == "fine")
    assert kernel.tune(kernel.problem(D=3, N=50)).seconds.keys() == {"rough", "fine"}
    with pytest.raises(BackendError, match="does not suit"):
        kernel(TABLE, 3, variant="rough")


def test_a_variant_is_held_only_to_what_it_admits(declare):
    text = declare.text.replace("n < N -", "n < N / 8 * 8 -")
    kernel = declare(text=text, admits=lambda variant, values: variant.flaw and values["N"] % 8 == 0)
    with pytest.warns(FallbackWarning, match="does not suit this call"):
        np.testing.assert_allclose(kernel(TABLE, 3), EXPECTED)
    kernel.verify(kernel.problem(D=3, N=9))
    assert kernel.tune(kernel.problem(D=3, N=800)).winner == "none"
    kernel.reference = lambda table, scale: scale * table.sum(axis=1) if len(table) == 48 else pytest.fail()
    for rows in (
        48,
        16,
    ):  # The first call is checked against the reference, and the second has no need of it.
        np.testing.assert_allclose(kernel(TABLE[:rows], 3), EXPECTED[:rows])


def test_every_timed_run_of_a_kernel_that_works_in_place_starts_afresh(database):
    seen = []
    kernel = Kernel(
        "double",
        signature=[Size("N"), InOut("x", "float64", "N")],
        templates=[],
        reference=lambda x: seen.append(x[0]) or np.multiply(x, 2, out=x),
        example=lambda problem: (np.ones(problem.frames),),
    )
    kernel.tune(kernel.problem(N=100), backend="numpy")
    assert len(seen) > 3
    assert set(seen) == {1}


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


def test_an_edit_counts_only_from_the_next_declaration(declare):
    kernel = declare()
    kernel(TABLE, 3)
    edited = declare(text=declare.text.replace("scale *", "5 * scale *"))
    problem = kernel.problem(D=3, N=50, dtype="float64")
    assert "5 * scale" not in kernel.source(problem)
    assert kernel.tune(problem).winner == "none"
    with pytest.raises(BackendError, match="disagrees"):
        edited.tune(problem)


def test_a_version_is_the_same_in_every_process_and_needs_no_source_file():
    code = """
        from gmmspec import In, Kernel
        reference = lambda x: [each in {"a", "b", "c", "d"} for each in x]
        print(Kernel("k", signature=[In("x", "real", "N")], templates=[], reference=reference, example=max).version)
    """
    assert len({finish(start_python(code, PYTHONHASHSEED=seed)) for seed in range(3)}) == 1


def test_forgetting_takes_the_references_timings_too(declare):
    (kernel := declare()).tune(kernel.problem(D=3, N=50))
    command("gmmspec", "db", "forget")
    assert kernel.timings() == []


def test_editing_a_template_or_what_it_includes_outdates_its_build_and_its_timings(declare, tmp_path):
    text = '{% include "parts/factor.j2" %}\n' + declare.text.replace("scale *", "FACTOR * scale *")
    (tmp_path / "parts").mkdir()
    for factor in (1, 2):
        (tmp_path / "parts/factor.j2").write_text(f"#define FACTOR {factor}\n")
        kernel = declare(text=text, reference=lambda table, scale, f=factor: f * scale * table.sum(axis=1))
        assert kernel.tune(kernel.problem(D=3, N=50, dtype="float64")).timed_now
        np.testing.assert_allclose(kernel(TABLE, 3, backend="openmp"), factor * EXPECTED)


def test_a_failure_is_tried_again_once_the_reference_is_mended(declare):
    def with_factor(factor):  # The version does not see what a reference only refers to.
        return declare("none", "off", reference=lambda table, scale: factor * scale * table.sum(axis=1))

    problem, wrong, mended = declare().problem(D=3, N=50), with_factor(1.01), with_factor(1)
    assert wrong.version == mended.version != declare("none", "off").version
    assert wrong.tune(problem).winner == "off"
    assert mended.tune(problem).winner == "none"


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


def test_the_example_tunes_once_from_any_folder(tmp_path):
    code = f"import os, runpy; os.chdir({str(tmp_path)!r}); runpy.run_path({str(EXAMPLES / 'own_kernel.py')!r}, run_name='__main__')"
    first, errors = finish(start_python(code, GMMSPEC_CACHE_DIR=tmp_path))
    stored = (tmp_path / "tuning.sqlite").read_bytes()
    second, more_errors = finish(start_python(code, GMMSPEC_CACHE_DIR=tmp_path, GMMSPEC_NO_COMPILE=1))
    assert errors == more_errors == ""
    assert "times faster than NumPy" in first
    assert "left out" not in first
    assert second == first.replace("checked and timed just now", "from the tuning database") != first
    assert (tmp_path / "tuning.sqlite").read_bytes() == stored
    assert len((EXAMPLES / "own_kernel.py").read_text().splitlines()) <= 60


def test_the_command_tunes_and_explains_a_kernel_in_a_file(database):
    request = ["--kernel", EXAMPLES / "own_kernel.py", "-M", 4, "-D", 3, "-N", 1000]
    winner = command("gmmspec", "autotune", *request).stdout.splitlines()[-1].split()[5]
    explained = command("gmmspec", "info", *request).stdout
    assert f"variant   openmp {winner}\n" in explained
    assert "measured on this device, at this key" in explained
    request[1] = f"{request[1]}:manhattan"
    assert f"TILE = {winner.partition('-')[2]} " in command("gmmspec", "info", *request, "--source").stdout


def test_the_command_names_what_is_wrong_with_a_kernel_that_is_asked_for(database, tmp_path):
    (tmp_path / "empty.py").touch()
    for arguments, cause in [
        (["--kernel", "nonesuch"], "there is no kernel nonesuch"),
        (["--kernel", tmp_path / "absent.py"], "No such file"),
        (["--kernel", tmp_path / "empty.py"], "declares no kernel"),
        (["--kernel", f"{EXAMPLES}/own_kernel.py:other"], "after a colon: manhattan"),
        (["--kernel", "viterbi", "-M", 3], "give all of -M and -N"),
        (["--kernel", "viterbi", "--backend", "cuda"], "no template for the backend cuda"),
    ]:
        assert_refused(command("gmmspec", "autotune", *arguments), cause)


def test_the_command_holds_only_our_own_templates_to_the_size_limits(database, tmp_path):
    text = (
        (EXAMPLES / "own_kernel.py").read_text().replace("example=example,", "example=example, tested=True,")
    )
    (tmp_path / "own.py").write_text(text)
    shutil.copy(EXAMPLES / "own_kernel.c.j2", tmp_path)
    sizes = ["-M", 2**21, "-D", 2**16, "-N", 10]
    assert "variant   openmp" in command("gmmspec", "info", "--kernel", tmp_path / "own.py", *sizes).stdout
    assert_refused(command("gmmspec", "info", *sizes), "components must be a whole number from 1")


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


def window_sums(folder, count, factor):
    """Sums over windows of 1024 samples, which is more than a quick check has."""
    (path := folder / "windows.c.j2").write_text("""
        #include <stdint.h>
        int windows(const double *x, int64_t count, double *sums, int64_t threads)
        {
            for (int64_t k = 0; k < count; k++)
                for (int i = 0; i < 1024; i++) sums[k] += {{ factor }} * x[k + i];
            return 0;
        }""")
    return Kernel(
        "windows",
        signature=[
            In("x", "float64", "N"),
            Size("count", count),
            Out("sums", "float64", "count", zeros=True),
        ],
        templates=[Template("openmp", path, [Variant("plain", factor=factor)])],
        reference=lambda x: np.array([x[k : k + 1024].sum() for k in range(len(x) - 1023)]),
        example=lambda problem: (np.ones(problem.frames),),
    )


@pytest.mark.parametrize("least", [0, -np.inf], ids=["empty", "refused"])
def test_a_kernel_that_needs_a_long_input_is_checked_and_tuned_on_one(database, tmp_path, least):
    wrong, right = (window_sums(tmp_path, lambda sizes: max(sizes["N"] - 1023, least), f) for f in (2, 1))
    with pytest.raises(BackendError, match="disagrees"):
        wrong(np.ones(1030), backend="openmp")
    assert right.tune(right.problem(N=1100)).winner == "plain"
    assert "int windows" in right.source(right.problem(N=1100))


def test_a_variant_that_did_not_suit_the_tuned_problem_still_serves_its_neighbours(declare):
    kernel = declare("even", "odd", admits=lambda variant, values: values["N"] % 2 == (variant.name == "odd"))
    assert kernel.tune(kernel.problem(D=3, N=50, dtype="float64")).errors.keys() == {"odd"}
    np.testing.assert_allclose(kernel(TABLE[:49], 3, backend="openmp"), EXPECTED[:49])


def test_a_function_that_is_not_there_costs_no_other_kernel_its_backend(declare):
    text = "double nowhere(double);\n" + declare.text.replace("scale *", "nowhere(scale) *")
    with pytest.warns(FallbackWarning, match="nowhere"):
        np.testing.assert_allclose(declare(text=text, tested=True)(TABLE, 3), EXPECTED)
    assert Engine().run(lambda backend: backend) is OPENMP
