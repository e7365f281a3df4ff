"""CUDA templates to machine code by the toolkit's nvcc."""

import os
import re
import shutil
from functools import cache
from pathlib import Path

from gmmspec.errors import BackendError
from gmmspec.jit.cache import cached
from gmmspec.jit.compiler import build_folder, run_compiler
from gmmspec.jit.render import Context, TemplateFile

_FLAGS = ("-cubin", "-std=c++17", "--resource-usage")


@cache
def find_nvcc() -> tuple[str, str]:
    """The path of nvcc, and its version."""
    toolkit = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda"
    if not (path := shutil.which("nvcc") or shutil.which("nvcc", path=Path(toolkit, "bin"))):
        raise BackendError("no nvcc found; install the CUDA toolkit, and put it on PATH or in CUDA_HOME")
    return path, run_compiler([path, "--version"]).stdout


@cache
def _architectures(path: str) -> list[int]:
    return [int(number) for number in re.findall(r"sm_(\d+)", run_compiler([path, "--list-gpu-code"]).stdout)]


def require(architecture: str) -> None:
    """Raise BackendError unless it is installed, and builds for an architecture such as sm_90."""
    path, version = find_nvcc()
    if not (release := re.search(r"release ([\d.]+)", version)):
        return  # It is some wrapper, and only a build can tell.
    if (number := int(architecture.removeprefix("sm_"))) not in (known := _architectures(path)):
        advice = "use that of CUDA 12" if number < min(known, default=0) else "use a newer one"
        raise BackendError(f"nvcc {release[1]} does not build for {architecture}; {advice}")


def build_cubin(source: str, architecture: str) -> tuple[bytes, str]:
    """The machine code for an architecture such as sm_90, and the report of registers and spills."""
    with build_folder() as folder:
        code, cubin = Path(folder, "kernel.cu"), Path(folder, "kernel.cubin")
        code.write_text(source, encoding="utf-8")
        done = run_compiler([find_nvcc()[0], *_FLAGS, f"-arch={architecture}", str(code), "-o", str(cubin)])
        return cubin.read_bytes(), done.stdout + done.stderr


def cubin_for(template: TemplateFile, context: Context, architecture: str) -> bytes:
    """Specialize a template, through the cache."""
    key = template.fingerprint(context) + repr((find_nvcc(), _FLAGS, architecture))
    return cached(
        template.stem, key, lambda: build_cubin(template.render(context), architecture)[0]
    ).read_bytes()
