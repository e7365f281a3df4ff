"""The `gmmspec` command."""

import sys
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from cyclopts import App, Parameter, validators
from rich.console import Console
from rich.progress import Progress

from gmmspec.backends import BACKENDS, CUDA, TASKS
from gmmspec.backends.protocol import Backend
from gmmspec.backends.task import TaskName, source_of
from gmmspec.console import run_command
from gmmspec.engine import BackendName, Engine
from gmmspec.errors import BackendError, StoreError
from gmmspec.jit.cache import cache_dir
from gmmspec.jit.compiler import find_compiler
from gmmspec.maximisation import FORMS, Covariance
from gmmspec.parameters import check_sizes
from gmmspec.tuning import choice, measure, placement, store
from gmmspec.tuning.location import may_hold_timings
from gmmspec.tuning.spaces import GRIDS, TASK_SHAPES, Effort, Problem, space_for
from gmmspec.tuning.timings import read_timings, write_timings

app = App(
    name="gmmspec",
    help="Inspect and tune the Gaussian mixture kernels.",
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
Kernel = Annotated[
    TaskName | None,
    Parameter(help="An array kernel in place of EM. M counts directions or sources, and D sensors."),
]
Precision = Literal["float32", "float64"]


def _shape(components: int | None, dimensions: int | None, frames: int | None) -> tuple[int, int, int] | None:
    if components is dimensions is frames is None:
        return None
    if components is None or dimensions is None or frames is None:
        raise ValueError("give all of -M, -D and -N, or none")
    check_sizes(components, dimensions, "diag")
    return components, dimensions, frames


def _describe_machine(engine: Engine) -> None:
    for backend in BACKENDS.values():
        try:
            print(f"{backend.name:9} {backend.device().name}")
        except BackendError as error:
            print(f"{backend.name:9} unavailable: {error}")
    try:
        compiler = find_compiler()
        print(f"compiler  {' '.join(compiler.command)} {compiler.version}: {' '.join(compiler.flags)}")
        print(f"threads   {engine.thread_count() if compiler.openmp else '1: this compiler lacks OpenMP'}")
    except BackendError:
        print("compiler  none")
    print(f"cache     {cache_dir()}, {len(list(cache_dir().glob('kernels/*/*.bin')))} kernels")
    try:
        print(f"database  {store.describe()}, {len(store.read()) if may_hold_timings() else 0} timings")
    except StoreError as error:
        print(f"database  {error}")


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
    kernel: Kernel = None,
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
    engine, shape = Engine(backend, threads), _shape(components, dimensions, frames)
    if source and shape is None:
        raise ValueError("--source needs -M, -D and -N")
    if not source:
        _describe_machine(engine)
    if shape is None:
        return
    problem = (
        Problem(kernel, "float32", *shape) if kernel else Problem(FORMS[covariance], dtype, *shape, separated)
    )

    def show(chosen: Backend) -> None:
        ranking, reason, _ = choice.choose(chosen, problem.bucket(), engine.thread_count(chosen))
        if not ranking:
            raise BackendError(f"every {chosen.name} variant for {problem} has failed here")
        if source:
            code = (
                source_of(TASKS[kernel], chosen, ranking[0], *shape[:2])
                if kernel
                else chosen.source(FORMS[covariance], problem.dimensions, np.dtype(dtype), ranking[0])
            )
            print(code, end="")
            return
        centred = next((variant.name for variant in ranking if variant.centred), "none")
        print(f"problem   {problem}; its key is {problem.bucket()}")
        print(
            f"variant   {chosen.name} {ranking[0].name}" + f"; for means far apart, {centred}" * (not kernel)
        )
        print(f"why       {reason}")
        print("source    add --source to print it")

    engine.for_job(problem, 20, None).run(show)


@app.command
def autotune(
    *,
    components: Components = None,
    dimensions: Dimensions = None,
    frames: FrameCount = None,
    covariance: Covariance | None = None,
    dtype: Precision = "float32",
    kernel: Kernel = None,
    effort: Effort = "quick",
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
    """
    engine, shape = Engine(backend, threads), _shape(components, dimensions, frames)
    forms = [FORMS[covariance]] if covariance else [FORMS["diag"], FORMS["full"]]
    shapes = [shape] if shape else GRIDS[effort].shapes
    problems = [
        Problem(form, dtype, *sizes, apart) for form, sizes, apart in product(forms, shapes, (False, True))
    ]
    if kernel:
        problems = [
            Problem(kernel, "float32", *sizes) for sizes in ([shape] if shape else TASK_SHAPES[kernel])
        ]
    store.add([])  # Find out first whether the results can be kept.
    for chosen in _usable() if backend == "auto" else [BACKENDS[backend]]:
        _tune(chosen, problems, engine.thread_count(chosen), GRIDS[effort].rounds)


def _usable() -> list[Backend]:
    """The CPU, and the GPU if there is one."""
    try:
        CUDA.device()
    except BackendError as error:
        if placement.pycuda_is_installed():
            print(f"leaving out the GPU: {error}", file=sys.stderr)
        return [BACKENDS["openmp"]]
    return [BACKENDS["openmp"], CUDA]


def _tune(backend: Backend, problems: list[Problem], threads: int, rounds: int) -> None:
    device, console = backend.device(), Console(stderr=True)
    lines = [f"{device.name}, {threads} threads", f"{'problem':50} {'winner':14} {'ms':>9}  runner-up"]
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=sum(len(space_for(backend.name, p.form)) for p in problems))
        for problem in problems:
            progress.update(task, description=str(problem))
            timings = measure.measure(backend, problem, threads, rounds, lambda: progress.advance(task))
            store.add(timings)
            ranked = sorted((timing.seconds, timing.variant) for timing in timings if timing.seconds)
            if not ranked:
                raise BackendError(f"no variant works for {problem}: {timings[0].error}")
            for timing in timings:
                if timing.error:
                    print(
                        f"{problem}: {timing.variant} left out: {timing.error.splitlines()[0]}",
                        file=sys.stderr,
                    )
            (best, winner), *others = ranked
            second = f"{others[0][1]}, {others[0][0] / best - 1:+.0%}" if others else ""
            lines.append(f"{problem!s:50} {winner:14} {best * 1e3:9.3f}  {second}")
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
    devices: list[str | None] = [device] if device or everything else [b.device().name for b in _usable()]
    print(f"forgot {sum(map(store.forget, devices)) if may_hold_timings() else 0} timings", file=sys.stderr)


def main() -> None:
    run_command("gmmspec", app)
