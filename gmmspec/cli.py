"""The `gmmspec` command."""

import sys
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter, validators
from rich.console import Console
from rich.progress import Progress

from gmmspec.backends import BY_NAME, CUDA, NUMPY, OPENMP
from gmmspec.backends.engine import BackendName, Engine
from gmmspec.backends.protocol import Backend
from gmmspec.catalogue import find_kernel, kernel_names
from gmmspec.console import run_command
from gmmspec.errors import BackendError, StoreError
from gmmspec.jit.cache import cache_dir
from gmmspec.jit.compiler import find_compiler
from gmmspec.jit.render import TEMPLATES
from gmmspec.kernel import Kernel, Problem
from gmmspec.mixture.conversion import check_sizes
from gmmspec.mixture.kernels.em import SCORES, STATISTICS, THOROUGH_SHAPES
from gmmspec.mixture.maximisation import FORMS, Covariance
from gmmspec.tuning import measure, placement, store
from gmmspec.tuning.location import may_hold_timings
from gmmspec.tuning.timings import fastest_first, read_timings, write_timings

app = App(
    name="gmmspec",
    help="Inspect and tune the kernels.",
    version=lambda: version("gmmspec"),
    default_parameter=Parameter(negative=()),
)
db = App(name="db", help="Share or forget tuning results.")
app.command(db)

Positive = Parameter(validator=validators.Number(gt=0))
Components = Annotated[int | None, Positive, Parameter(alias="-M", help="The number of components.")]
Dimensions = Annotated[int | None, Positive, Parameter(alias="-D", help="The number of dimensions.")]
FrameCount = Annotated[int | None, Positive, Parameter(alias="-N", help="The number of frames.")]
Threads = Annotated[int | None, Parameter(help="CPU threads; by default, all that may be used.")]
KernelName = Annotated[
    str | None,
    Parameter(
        help="Another kernel than the EM pass: a name that `info` lists, or a Python file that declares one. "
        "`info --kernel` says what M, D and N then count."
    ),
]
Precision = Literal["float32", "float64"]
Effort = Literal["quick", "thorough"]
Shape = tuple[int, int, int]

_ROUNDS = {"quick": 3, "thorough": 6}
_CALLS_IN_A_FIT = 20


def _shape(kernel: Kernel, *sizes: int | None) -> Shape | None:
    """The M, D and N that were given. One that the kernel does not have may be left out."""
    if not any(sizes):
        return None
    needed = {flag: size for flag, size, factors in zip("MDN", sizes, kernel.key, strict=True) if factors}
    if not all(needed.values()):
        *others, last = (f"-{flag}" for flag in needed)
        raise ValueError(f"give all of {', '.join(others)} and {last}, or none" if others else f"give {last}")
    components, dimensions, frames = (size or 1 for size in sizes)
    # The limits are those of our own templates, and say nothing about a user's.
    if any(template.path.is_relative_to(TEMPLATES) for template in kernel.templates):
        check_sizes(components, dimensions, "diag")
    return components, dimensions, frames


def _problem(kernel: Kernel, shape: Shape, dtype: Precision, separated: bool) -> Problem:
    """The number type counts only for a kernel that has two, and `separated` only for an EM pass."""
    chosen = dtype if dtype in kernel.signature.dtypes else None
    return kernel.problem(*shape, dtype=chosen, separated=separated and kernel in STATISTICS.values())


def _describe_kernel(kernel: Kernel) -> None:
    print(f"kernel    {kernel.name}({', '.join(each.name for each in kernel.signature.arguments)})")
    sizes = (f"{flag} is {' x '.join(names)}" for flag, names in zip("MDN", kernel.key, strict=True) if names)
    print(f"sizes     {', '.join(sizes) or 'none that the tuner goes by'}")
    for template in kernel.templates:
        names = " ".join(variant.name for variant in template.variants)
        print(f"template  {template.backend.name}, {template.path}: {names}")


def _describe_machine(engine: Engine) -> None:
    for backend in BY_NAME.values():
        try:
            print(f"{backend.name:9} {backend.device().name}")
        except BackendError as error:
            print(f"{backend.name:9} unavailable: {error}")
    try:
        compiler = find_compiler()
        print(f"compiler  {' '.join(compiler.command)} {compiler.version}: {' '.join(compiler.flags)}")
        print(f"threads   {engine.thread_count()}{'' if compiler.openmp else ', without OpenMP'}")
    except BackendError:
        print("compiler  none")
    print(f"cache     {cache_dir()}, {len(list(cache_dir().glob('kernels/*/*.bin')))} kernels")
    try:
        print(f"database  {store.describe()}, {len(store.read()) if may_hold_timings() else 0} timings")
    except StoreError as error:
        print(f"database  {error}")
    print(f"kernels   {' '.join(kernel_names())}")


@app.command
def info(
    *,
    components: Components = None,
    dimensions: Dimensions = None,
    frames: FrameCount = None,
    covariance: Covariance = "diag",
    dtype: Precision = "float32",
    backend: BackendName = "auto",
    threads: Threads = None,
    kernel: KernelName = None,
    separated: bool = False,
    source: bool = False,
) -> None:
    """Show devices, compiler and cache; with -M, -D and -N, also the variant chosen, and why.

    Parameters
    ----------
    separated
        Ask about a mixture whose components hardly overlap.
    source
        Print only the chosen variant's rendered source.
    """
    engine, declared = Engine(backend, threads), find_kernel(kernel or FORMS[covariance])
    shape = _shape(declared, components, dimensions, frames)
    if source and shape is None:
        raise ValueError("--source needs -M, -D and -N")
    if not source:
        _describe_machine(engine)
        if kernel:
            _describe_kernel(declared)
    if shape is None:
        return
    problem = _problem(declared, shape, dtype, separated)

    def show(chosen: Backend) -> None:
        ranking, reason, _ = declared.choose(problem, backend=chosen.name, threads=threads)
        if not ranking:
            raise BackendError(f"every {chosen.name} variant for {problem} has failed here")
        if source:
            print(declared.source(problem, ranking[0].name, backend=chosen.name), end="")
            return
        line = f"variant   {chosen.name} {ranking[0].name}"
        if centred := [variant.name for variant in ranking if variant.constants.get("centred")]:
            line += f"; for means far apart, {centred[0]}"
        print(f"problem   {problem}; its key is {problem.bucket()}")
        print(line)
        print(f"why       {reason}")
        print("source    add --source to print it")

    copied_bytes = _CALLS_IN_A_FIT * problem.frames * problem.dimensions * (4 if dtype == "float32" else 8)
    placement.placed(engine, declared, problem, _CALLS_IN_A_FIT, copied_bytes).run(show, declared.backends)


@app.command
def autotune(
    *,
    components: Components = None,
    dimensions: Dimensions = None,
    frames: FrameCount = None,
    covariance: Covariance | None = None,
    dtype: Precision = "float32",
    kernel: KernelName = None,
    effort: Effort = "quick",
    all_variants: Annotated[bool, Parameter(name="--all")] = False,
    backend: BackendName = "auto",
    threads: Threads = None,
) -> None:
    """Check and time every variant, keep the results, and print the winners.

    Parameters
    ----------
    covariance
        By default, both diag and full.
    effort
        How many shapes to measure when -M, -D and -N are not given, and how often to time each.
    all_variants
        Print the time of every variant, and not only the best two.
    """
    engine = Engine(backend, threads)
    names = [kernel] if kernel else [FORMS[covariance]] if covariance else ["diag", "full"]
    kernels = [find_kernel(name) for name in names]
    given = _shape(kernels[0], components, dimensions, frames)
    jobs = [(each, problem) for each in kernels for problem in _problems(each, given, dtype, effort)]
    backends = _usable() if backend == "auto" else [BY_NAME[backend]]
    if not (backends := [chosen for chosen in backends if kernels[0].variants(chosen.name)]):
        raise BackendError(f"the {kernels[0].name} kernel has no template for the backend {backend}")
    store.add([])  # Find out first whether the results can be kept.
    for chosen in backends:
        _tune(chosen, jobs, engine.thread_count(chosen), _ROUNDS[effort], all_variants)


def _problems(kernel: Kernel, given: Shape | None, dtype: Precision, effort: Effort) -> list[Problem]:
    has_grid = effort == "thorough" and kernel in (*STATISTICS.values(), *SCORES.values())
    if not (shapes := [given] if given else THOROUGH_SHAPES if has_grid else kernel.shapes):
        raise ValueError(f"the {kernel.name} kernel declares no shapes, so give -M, -D and -N")
    problems = (_problem(kernel, shape, dtype, apart) for shape, apart in product(shapes, (False, True)))
    return list(dict.fromkeys(problems))


def _usable() -> list[Backend]:
    """The CPU, and the GPU if there is one."""
    try:
        CUDA.device()
    except BackendError as error:
        if placement.has_a_driver():
            print(f"leaving out the GPU: {error}", file=sys.stderr)
        return [OPENMP]
    return [OPENMP, CUDA]


def _gist(error: str) -> str:
    """One line: a compiler's first complaint, or else the first."""
    lines = error.splitlines()
    return next((line for line in lines[1:] if "error" in line), lines[0])


def _tune(
    backend: Backend, jobs: list[tuple[Kernel, Problem]], threads: int, rounds: int, all_variants: bool
) -> None:
    device, console = backend.device(), Console(stderr=True)
    lines = [f"{device.name}, {threads} threads", f"{'problem':50} {'winner':18} {'ms':>9}  runner-up"]
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=sum(len(kernel.variants(backend.name)) for kernel, _ in jobs))
        for kernel, problem in jobs:
            progress.update(task, description=str(problem))
            timings = measure.time_variants(
                kernel, backend, problem, threads, rounds, lambda: progress.advance(task)
            )
            store.add(timings)
            ranked = fastest_first(timings)
            if not ranked:
                raise BackendError(f"no variant works for {problem}: {_gist(timings[0].error or '?')}")
            for timing in timings:
                if timing.error:
                    print(
                        f"{problem}: {timing.variant} left out: {_gist(timing.error)}",
                        file=sys.stderr,
                    )
            (best, winner), *others = ranked
            second = f"{others[0][1]}, {others[0][0] / best - 1:+.0%}" if others else ""
            lines.append(f"{problem!s:50} {winner:18} {best * 1e3:9.3f}  {second}")
            if all_variants:
                lines += [f"{'':50} {name:18} {seconds * 1e3:9.3f}" for seconds, name in others]
    print("\n".join(lines))


@db.command
def export(file: Path, /, *, device: str | None = None) -> None:
    """Write the timings, or those of one device, as JSON."""
    timings = store.read(device) if may_hold_timings() else []
    write_timings(file, timings)
    print(f"exported {len(timings)} timings", file=sys.stderr)


@db.command(name="import")
def import_(file: Path, /) -> None:
    """Add the timings of an exported file."""
    print(f"imported {store.add(read_timings(file))} new timings", file=sys.stderr)


@db.command
def forget(*, device: str | None = None, everything: bool = False) -> None:
    """Delete this machine's timings.

    Parameters
    ----------
    device
        Delete those of this device instead, named as by `gmmspec info`.
    everything
        Delete those of all devices.
    """
    devices: list[str | None] = (
        [device] if device or everything else [b.device().name for b in (*_usable(), NUMPY)]
    )
    print(f"forgot {sum(map(store.forget, devices)) if may_hold_timings() else 0} timings", file=sys.stderr)


def main() -> None:
    run_command("gmmspec", app)
