"""What a program written against release 0.1 relies on."""

import pickle
import warnings
from importlib import import_module

import numpy as np
import pytest
from support import STORED, finish, start_python

import gmmspec
from gmmspec.compat import OLD_PATHS

# What that release had in an `__all__`, in its docs or in its notebooks.
RELEASED = {
    "gmmspec": "GMM HMM AdaptedModels BackendError CompileError FallbackWarning Frames GaussianMixture best_by_bic "
    "bic_merge kl_divergences score_all",
    "gmmspec.toolkit": "EXPECTED_ERRORS Array BackendName FilePath atomic_write cpu_kernel default_threads demix "
    "explain load_arrays music_spectra run_command save_arrays sticky_posteriors",
    "gmmspec.jit": "Library c_source default_threads load_library",
    "gmmspec.backends": "BACKENDS Backend Task",
    "gmmspec.backends.protocol": "Backend Variant",
    "gmmspec.backends.mixture": "Mixture Statistics",
    "gmmspec.engine": "BackendName Engine",
    "gmmspec.estimator": "GaussianMixture",
    "gmmspec.gmm": "GMM",
    "gmmspec.em": "iterate",
    "gmmspec.maximisation": "estimate",
    "gmmspec.sensors": "demix music_spectra",
    "gmmspec.tuning.choice": "choose contests",
    "gmmspec.tuning.spaces": "Problem SPACES",
    "gmmspec.tuning.timings": "shipped_timings",
}


@pytest.mark.parametrize("module", sorted(RELEASED | OLD_PATHS))
def test_every_old_name_imports(module):
    for name in [*RELEASED.get(module, "").split(), *OLD_PATHS.get(module, ())]:
        assert getattr(import_module(module), name) is not None
    with pytest.raises(AttributeError, match="nonesuch"):
        import_module(module).nonesuch  # noqa: B018


def test_every_way_of_importing_in_a_new_process():
    code = """
        import sys, gmmspec
        assert not {"diarizer", "sklearn", "jinja2", "sqlalchemy", "numpy.random", "gmmspec.compat.tuning"} & set(sys.modules)
        assert 'HMM' in dir(gmmspec) and gmmspec.hmm.model.HMM is gmmspec.HMM and gmmspec.hmm.recursions
        assert gmmspec.gmm.GMM is gmmspec.GMM and gmmspec.tuning.choice.choose
        import gmmspec.toolkit
        from gmmspec.toolkit import atomic_write
        assert "diarizer" not in sys.modules
        from gmmspec.toolkit import *
        from gmmspec.jit import *
        print(demix.__name__, c_source.__name__)
    """
    assert finish(start_python(code)) == ("demix c_source\n", "")


def test_pickles_of_that_release_load_and_score_as_they_did():
    with warnings.catch_warnings(action="ignore"):  # scikit-learn remarks on another version of itself.
        kept = pickle.loads((STORED / "pickled-0.1.pickle").read_bytes())
    probe = np.array(kept["probe"])
    assert type(kept["estimator"]) is gmmspec.GaussianMixture
    found = [kept["estimator"].score_samples(probe), kept["gmm"].score(probe), kept["hmm"].score([probe])]
    for ours, then in zip(found, kept["scores"], strict=True):
        np.testing.assert_allclose(ours, then, rtol=1e-10)
    assert len(kept["gmm"].train(np.tile(probe, (5, 1)), 2).history) == 2


def test_the_tour_of_the_specializer_in_that_release():
    from gmmspec.tuning.spaces import SPACES, Problem

    from gmmspec.backends import BACKENDS
    from gmmspec.tuning import choice
    from gmmspec.tuning.timings import shipped_timings

    cpu, problem = BACKENDS["openmp"], Problem("full", "float32", 16, 19, 200_000)
    ranking, reason, _ = choice.choose(cpu, problem.bucket(), 2)
    assert reason
    assert sorted(ranking) == sorted(SPACES["openmp"])
    assert SPACES["cuda"][3] == ("v2b", 128, True, 256)
    assert problem.flops == 4 * 16 * 210 * 200_000
    source = cpu.source(problem.form, problem.dimensions, np.dtype(problem.dtype), ranking[0])
    assert f"TILE = {ranking[0].size}," in source
    assert "enum { LEFT_ROWS" in source
    (form, _, components, *_), _, seconds = choice.contests(shipped_timings())[0]
    assert (form, components, len(seconds)) == ("diag", 4, len(SPACES["openmp"]))


def test_backends_run_passes_and_the_tuner_measures_as_they_did(database):
    from gmmspec.tuning.spaces import SPACES, Problem

    from gmmspec.backends import BACKENDS
    from gmmspec.backends.protocol import Plan, Scores
    from gmmspec.tuning import measure, trials

    problem = Problem("diag", "float32", 3, 11, 300)
    (frames, mixture), totals = trials.example(problem, 300), []
    for name in ("openmp", "numpy"):
        plan, out = Plan(SPACES[name][0], frames.dtype, 1), Scores(np.empty((1, 300), "f"))
        sums = BACKENDS[name].accumulate(frames, mixture, np.zeros((3, 11)), plan)
        BACKENDS[name].score(frames, mixture, np.array([0, 3]), plan, out)
        np.testing.assert_allclose(sums.first.sum(axis=0), frames.to_numpy().sum(axis=0), atol=1e-3)
        assert measure.fault(BACKENDS[name], problem, plan) is None
        totals += [sums.log_likelihood, out.log_likelihoods.sum()]
    np.testing.assert_allclose(totals, totals[0], rtol=1e-5)
    assert all(timing.seconds for timing in measure.measure(BACKENDS["openmp"], problem, 1, rounds=1))


def test_a_template_loads_by_its_old_name_and_now_refuses_the_wrong_type():
    from gmmspec.toolkit import cpu_kernel, sticky_posteriors

    from gmmspec.jit import c_source

    assert cpu_kernel("numpy", "cpu/hmm_sticky.c.j2") is None
    assert "D = 2" in c_source("cpu/kmeans.c.j2", real="float", stored="float", dimensions=2, tile=96)
    kernel, rng = cpu_kernel("auto", "cpu/hmm_sticky.c.j2"), np.random.default_rng(0)
    likelihoods, stay, shares, posteriors = (
        rng.random((4, 2)),
        rng.random(4),
        np.full(2, 0.5),
        np.empty((4, 2)),
    )
    kernel.call("forward_backward", 4, 2, likelihoods, stay, shares, posteriors)
    np.testing.assert_allclose(posteriors, sticky_posteriors(np.log(likelihoods), stay, shares, "numpy"))
    with pytest.raises(TypeError, match="likelihoods of forward_backward must be float64, not float32"):
        kernel.call("forward_backward", 4, 2, likelihoods.astype("f"), stay, shares, posteriors)


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("gmmspec.backends", {"BACKENDS", "CUDA"}),
        ("gmmspec.tuning.placement", {"gpu_wins", "pycuda_is_installed"}),
    ],
)
def test_a_star_import_takes_the_moved_names_too(module, names):
    exec(f"from {module} import *", found := {})
    assert names <= found.keys()


def test_the_mixtures_c_functions_take_their_old_arguments():
    from gmmspec.toolkit import cpu_kernel

    types = {"stored": "double", "real": "double"}
    context = {
        "form": "diag",
        "algorithm": "expanded",
        "dimensions": 3,
        "tile": 96,
        "centred": False,
        **types,
    }
    rows = np.random.default_rng(0).standard_normal((100, 3))
    given = (rows, 3, 1, None, None, 100, 1, np.ones(1), np.zeros((1, 3)), np.ones((1, 3)), np.zeros(3))
    expected = -(rows**2 + np.log(2 * np.pi)).sum(axis=1) / 2
    total, counts, first, second, scores = np.zeros(1), np.zeros(1), np.zeros(3), np.zeros(3), np.zeros(100)
    cpu_kernel("openmp", "cpu/accumulate.c.j2", **context).call(
        "accumulate", *given, np.zeros(3), total, counts, first, second, 1
    )
    cpu_kernel("openmp", "cpu/score.c.j2", **context).call(
        "score", *given, 1, np.array([0, 1]), scores, 100, None, None, 1
    )
    np.testing.assert_allclose(scores, expected)
    np.testing.assert_allclose([*total, *first], [expected.sum(), *rows.sum(axis=0)])
