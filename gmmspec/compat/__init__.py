"""Every import path of release 0.1 that has since moved, and where it went. Nothing new belongs here.

A name whose arguments have changed leads to an adapter in this package. The array and speech kernels now belong to
the diarizer, which is imported only when one of them is asked for by its old name.
"""

from gmmspec.moved import now_in

_ARRAY = {"Array": "gmmspec.types"}
_SENSORS = {"demix": "diarizer.arrays.demixing", "music_spectra": "diarizer.arrays.spectra"}
_STICKY = {"sticky_posteriors": "diarizer.speakers.sticky"}
_TEMPLATES = now_in("gmmspec.compat.templates", "c_source load_library")

OLD_PATHS = {
    "gmmspec.toolkit": {
        **_ARRAY,
        **_SENSORS,
        **_STICKY,
        **now_in("gmmspec.console", "EXPECTED_ERRORS explain run_command"),
        **now_in("gmmspec.files", "FilePath atomic_write load_arrays save_arrays"),
        **now_in("gmmspec.backends.engine", "BackendName"),
        **now_in("gmmspec.jit", "default_threads"),
        **now_in("gmmspec.compat.templates", "cpu_kernel"),
    },
    "gmmspec.sensors": _SENSORS,
    "gmmspec.hmm.sticky": _STICKY,
    # These are now imported only when they are used.
    "gmmspec.hmm": {name: f"gmmspec.hmm.{name}:" for name in ("emissions", "model", "recursions")},
    "gmmspec.jit": _TEMPLATES,
    "gmmspec.jit.library": _TEMPLATES,
    # Mixtures. Pickles name the modules of the estimator, GMM, Engine and Mixture.
    "gmmspec.estimator": now_in("gmmspec.estimators.gaussian", "GaussianMixture best_by_bic"),
    "gmmspec.gmm": now_in("gmmspec.mixture.gmm", "GMM Seed score_all"),
    "gmmspec.engine": {
        **now_in("gmmspec.backends.engine", "BackendName Engine"),
        "strain_limit": "gmmspec.mixture.precision:cancellation_limit",
    },
    "gmmspec.adapted": now_in("gmmspec.mixture.adapted", "AdaptedModels"),
    "gmmspec.compare": now_in("gmmspec.mixture.compare", "bic_merge kl_divergences"),
    "gmmspec.em": now_in("gmmspec.mixture.em", "iterate"),
    "gmmspec.kmeans": now_in("gmmspec.mixture.kmeans", "KMeans"),
    "gmmspec.maximisation": now_in("gmmspec.mixture.maximisation", "FORMS Covariance blend estimate"),
    "gmmspec.parameters": now_in(
        "gmmspec.mixture.conversion",
        "check_sizes checked_means checked_mixing_weights mixture_from mixture_from_roots public_shape "
        "spread_from_precisions stored_shape",
    ),
    "gmmspec.partitions": now_in("gmmspec.mixture.partitions", "is_dask map_partitions"),
    "gmmspec.progress": {
        "FitProgress": "gmmspec.mixture.progress",
        "Listener": "gmmspec.mixture.progress:ProgressCallback",
    },
    "gmmspec.sources": now_in(
        "gmmspec.mixture.sources", "DaskSource Data Source as_frames is_chunked source_of"
    ),
    "gmmspec.start": now_in("gmmspec.mixture.start", "Start starting_mixture"),
    # Backends
    "gmmspec.backends": now_in("gmmspec.compat.backends", "BACKENDS TASKS Task"),
    "gmmspec.backends.task": now_in("gmmspec.compat.backends", "Task TaskName"),
    "gmmspec.backends.frames": {
        **_ARRAY,
        **now_in("gmmspec.mixture.frames", "Frames checked_weights is_on_device working_dtype"),
    },
    "gmmspec.backends.mixture": {
        **now_in("gmmspec.mixture.parameters", "Form inverse_cholesky invert_triangles"),
        **now_in("gmmspec.mixture.statistics", "Statistics"),
        **now_in("gmmspec.compat.backends", "Mixture"),
    },
    "gmmspec.backends.protocol": {
        **now_in("gmmspec.compat.backends", "Plan Scores Variant"),
        **now_in("gmmspec.mixture.parameters", "flops_per_frame"),
    },
    # Tuning
    "gmmspec.tuning.choice": {
        **now_in("gmmspec.tuning.choose", "Choice Contest contests rank refresh"),
        **now_in("gmmspec.tuning.timings", "shipped_timings"),
        **now_in("gmmspec.compat.tuning", "choose expected_seconds"),
    },
    "gmmspec.tuning.spaces": now_in(
        "gmmspec.compat.tuning", "GRIDS SPACES TASK_SHAPES Effort Grid Problem space_for"
    ),
    "gmmspec.tuning.trials": now_in("gmmspec.compat.tuning", "MixtureTrial example trial_of"),
    "gmmspec.tuning.measure": now_in("gmmspec.compat.tuning", "fault measure"),
    "gmmspec.tuning.placement": now_in("gmmspec.compat.tuning", "gpu_wins"),
}
