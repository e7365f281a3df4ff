"""What a backend does: describe its device, compile a template, and call a function of it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

from gmmspec.jit.library import Argument
from gmmspec.jit.render import Context, TemplateFile
from gmmspec.types import Array


class Device(NamedTuple):
    """The hardware under a backend. Devices of one family tend to prefer the same variants."""

    name: str
    family: str


class Call(NamedTuple):
    """One call of a compiled function, on arrays that lie on the host."""

    function: str
    arguments: Sequence[Argument]
    written: Sequence[Array]  # Those of the arguments that the function fills or changes.
    threads: int  # On a GPU, those of one block.
    blocks: tuple[int, ...] = ()  # Only on a GPU: how many along x, and perhaps along y and z.


class Backend(Hashable, Protocol):
    name: str

    def device(self) -> Device:
        """Describe the hardware, or raise BackendError with what is missing."""

    def seconds(self, job: Callable[[], object]) -> float:
        """Time a job of this backend."""


class CompiledBackend(Backend, Protocol):
    """`parameters`, where they are given, are those that the template's `function` must have, as C."""

    def render(self, template: TemplateFile, context: Context, function: str, parameters: str | None) -> str:
        """The source code that `load` compiles."""

    def load(self, template: TemplateFile, context: Context, function: str, parameters: str | None) -> Any:
        """The template as a program of this backend."""

    def launch(self, program: Any, call: Call) -> None:
        """Run a function of what `load` returned, and leave its results in the call's arrays."""
