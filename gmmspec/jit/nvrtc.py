"""CUDA templates to machine code by NVRTC, which comes as a wheel and needs no toolkit."""

from functools import cache
from typing import Any

from gmmspec.errors import BackendError, CompileError
from gmmspec.jit.cache import cached
from gmmspec.jit.render import Context, TemplateFile

_FLAGS = ("--std=c++17", "--ptxas-options=--verbose")


@cache
def _library() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()  # This loads it.
    except (ImportError, RuntimeError) as error:
        raise BackendError("no NVRTC found; install gmmspec with its cuda13 or cuda12 extra") from error
    return nvrtc


def _call(name: str, *arguments: object) -> Any:
    status, *results = getattr(_library(), name)(*arguments)
    if status:
        raise CompileError(f"{name} returned {status.name}")
    return results[0] if len(results) == 1 else results


def require(architecture: str) -> None:
    """Raise BackendError unless it is installed, and builds for an architecture such as sm_90."""
    known, (major, minor) = _call("nvrtcGetSupportedArchs"), _call("nvrtcVersion")
    if (number := int(architecture.removeprefix("sm_"))) not in known:
        advice = (
            "install gmmspec with its cuda12 extra"
            if number < min(known) and major > 12
            else "try another version"
        )
        raise BackendError(f"NVRTC {major}.{minor} does not build for {architecture}; {advice}")


def _fetched(what: str, program: object) -> bytes:
    content = bytearray(_call(f"nvrtcGet{what}Size", program))
    _call(f"nvrtcGet{what}", program, content)
    return bytes(content)


def build_cubin(source: str, architecture: str) -> tuple[bytes, str]:
    """The machine code, and the report of registers and spills."""
    program = _call("nvrtcCreateProgram", source.encode(), b"kernel.cu", 0, [], [])
    try:
        flags = [flag.encode() for flag in (*_FLAGS, f"--gpu-architecture={architecture}")]
        (status,) = _library().nvrtcCompileProgram(program, len(flags), flags)
        report = _fetched("ProgramLog", program).rstrip(b"\0").decode(errors="replace")
        if status:
            raise CompileError(f"NVRTC failed with {status.name}:\n{report}".rstrip())
        return _fetched("CUBIN", program), report
    finally:
        _call("nvrtcDestroyProgram", program)


def cubin_for(template: TemplateFile, context: Context, architecture: str) -> bytes:
    """Specialize a template, through the cache."""
    key = template.fingerprint(context) + repr(("NVRTC", _call("nvrtcVersion"), _FLAGS, architecture))
    return cached(
        template.stem, key, lambda: build_cubin(template.render(context), architecture)[0]
    ).read_bytes()
