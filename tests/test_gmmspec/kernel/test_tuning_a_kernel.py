"""Tuning a user's own kernel, and what the database keeps of it."""

import warnings
from contextlib import suppress

import numpy as np
import pytest
from support import command, finish, start_python

from gmmspec import (
    BackendError,
    FallbackWarning,
    In,
    InOut,
    Kernel,
    Out,
    Size,
    Template,
    Variant,
)

TABLE = np.random.default_rng(1).random((50, 3))
EXPECTED = 3 * TABLE.sum(axis=1)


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


def test_a_tested_variant_is_neither_checked_nor_timed_on_what_it_does_not_admit(declare):
    text = declare.text.replace("n < N -", "n < N / 8 * 8 -")
    kernel = declare(text=text, admits=lambda variant, values: values["N"] % 8 == 0, tested=True)
    with pytest.raises(BackendError, match="none was checked"):
        kernel.verify(kernel.problem(D=3, N=9))
    assert kernel.tune(kernel.problem(D=3, N=800)).winner == "none"
    with pytest.raises(BackendError, match="does not suit"):
        kernel.tune(kernel.problem(D=3, N=801))


def test_an_inaccurate_variant_is_timed_but_serves_no_call(declare):
    kernel = declare("rough", "fine", is_accurate=lambda variant, values: variant.name == "fine")
    assert kernel.tune(kernel.problem(D=3, N=50)).seconds.keys() == {"rough", "fine"}
    with pytest.raises(BackendError, match="does not suit"):
        kernel(TABLE, 3, variant="rough")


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
    assert kernel.choose(kernel.problem(D=3, N=50, dtype="float64")).measured
    np.testing.assert_allclose(kernel(TABLE[:49], 3, backend="openmp"), EXPECTED[:49])
