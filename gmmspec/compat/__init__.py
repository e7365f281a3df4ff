"""Every import path of release 0.1 that has since moved, and where it went. Nothing new belongs here.

A name whose arguments have changed leads to an adapter in this package. The array and speech kernels now belong to
the diarizer, which is imported only when one of them is asked for by its old name.
"""


def _at(home: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), home)


_ARRAY = {"Array": "gmmspec.types"}
_SENSORS = {"demix": "diarizer.arrays.demixing", "music_spectra": "diarizer.arrays.spectra"}
_STICKY = {"sticky_posteriors": "diarizer.speakers.sticky"}
_TEMPLATES = _at("gmmspec.compat.templates", "c_source load_library")

OLD_PATHS = {
    "gmmspec.toolkit": {
        **_ARRAY,
        **_SENSORS,
        **_STICKY,
        **_at("gmmspec.console", "EXPECTED_ERRORS explain run_command"),
        **_at("gmmspec.files", "FilePath atomic_write load_arrays save_arrays"),
        **_at("gmmspec.backends.engine", "BackendName"),
        **_at("gmmspec.jit", "default_threads"),
        **_at("gmmspec.compat.templates", "cpu_kernel"),
    },
    "gmmspec.sensors": _SENSORS,
    "gmmspec.hmm.sticky": _STICKY,
    "gmmspec.jit": _TEMPLATES,
    "gmmspec.jit.library": _TEMPLATES,
    # Mixtures. Pickles name the modules of the estimator, GMM, Engine and Mixture.
    "gmmspec.estimator": _at("gmmspec.estimators.gaussian", "GaussianMixture best_by_bic"),
    "gmmspec.gmm": _at("gmmspec.mixture.gmm", "GMM Seed score_all"),
    "gmmspec.engine": {
        **_at("gmmspec.backends.engine", "BackendName Engine"),
        "strain_limit": "gmmspec.mixture.precision:cancellation_limit",
    },
    "gmmspec.adapted": _at("gmmspec.mixture.adapted", "AdaptedModels"),
    "gmmspec.compare": _at("gmmspec.mixture.compare", "bic_merge kl_divergences"),
    "gmmspec.em": _at("gmmspec.mixture.em", "iterate"),
    "gmmspec.kmeans": _at("gmmspec.mixture.kmeans", "KMeans"),
    "gmmspec.maximisation": _at("gmmspec.mixture.maximisation", "FORMS Covariance blend estimate"),
    "gmmspec.parameters": _at(
        "gmmspec.mixture.conversion",
        "check_sizes checked_means checked_mixing_weights mixture_from mixture_from_roots public_shape "
        "spread_from_precisions stored_shape",
    ),
    "gmmspec.partitions": _at("gmmspec.mixture.partitions", "is_dask map_partitions"),
    "gmmspec.progress": {
        "FitProgress": "gmmspec.mixture.progress",
        "Listener": "gmmspec.mixture.progress:ProgressCallback",
    },
    "gmmspec.sources": _at(
        "gmmspec.mixture.sources", "DaskSource Data Source as_frames is_chunked source_of"
    ),
    "gmmspec.start": _at("gmmspec.mixture.start", "Start starting_mixture"),
    # Backends
    "gmmspec.backends": _at("gmmspec.compat.backends", "BACKENDS TASKS Task"),
    "gmmspec.backends.task": _at("gmmspec.compat.backends", "Task TaskName"),
    "gmmspec.backends.frames": {
        **_ARRAY,
        **_at("gmmspec.mixture.frames", "Frames checked_weights is_on_device working_dtype"),
    },
    "gmmspec.backends.mixture": {
        **_at("gmmspec.mixture.parameters", "Form inverse_cholesky invert_triangles"),
        **_at("gmmspec.mixture.statistics", "Statistics"),
        **_at("gmmspec.compat.backends", "Mixture"),
    },
    "gmmspec.backends.protocol": {
        **_at("gmmspec.compat.backends", "Plan Scores Variant"),
        **_at("gmmspec.mixture.parameters", "flops_per_frame"),
    },
    # Tuning
    "gmmspec.tuning.choice": {
        **_at("gmmspec.tuning.choose", "Choice Contest contests rank refresh"),
        **_at("gmmspec.tuning.timings", "shipped_timings"),
        **_at("gmmspec.compat.tuning", "choose expected_seconds"),
    },
    "gmmspec.tuning.spaces": _at(
        "gmmspec.compat.tuning", "GRIDS SPACES TASK_SHAPES Effort Grid Problem space_for"
    ),
    "gmmspec.tuning.trials": _at("gmmspec.compat.tuning", "MixtureTrial example trial_of"),
    "gmmspec.tuning.measure": _at("gmmspec.compat.tuning", "fault measure"),
    "gmmspec.tuning.placement": _at("gmmspec.compat.tuning", "gpu_wins"),
}
