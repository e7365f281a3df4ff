"""Templates to source code."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from gmmspec.errors import TemplateError

if TYPE_CHECKING:
    import jinja2

Context = Mapping[str, int | float | str]

TEMPLATES = Path(str(resources.files("gmmspec.templates")))  # Those that ship with the package.


def check_context(context: Context) -> None:
    """Text could become code, so it is refused."""
    for name, value in context.items():
        if not (value.isidentifier() if isinstance(value, str) else isinstance(value, int | float)):
            raise ValueError(f"a template takes only numbers and identifiers, but {name} is {value!r}")


def _environment(loader: "jinja2.BaseLoader") -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=loader,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


@cache
def _shipped_environment() -> "jinja2.Environment":
    import jinja2

    return _environment(jinja2.FileSystemLoader(TEMPLATES))


@cache
def _shipped_digest(subfolder: str) -> str:
    texts = (path.read_bytes() for path in sorted((TEMPLATES / subfolder).rglob("*.j2")))
    return hashlib.sha256(b"\0".join(texts)).hexdigest()


class TemplateFile:
    """A shipped template, or a user's, which may include the shipped ones and those in its own folder.

    A user's files are read once, so that an edit cannot make a build, its source and its timings disagree.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.stem = path, path.name.partition(".")[0]
        self._is_shipped = path.is_relative_to(TEMPLATES)
        self._name = path.relative_to(TEMPLATES).as_posix() if self._is_shipped else path.name
        self._read: dict[str, tuple[str, str]] = {}

    def _text_and_filename(self, name: str) -> tuple[str, str, None]:
        """As `jinja2.FunctionLoader` wants them."""
        import jinja2

        if name not in self._read:
            loader = jinja2.FileSystemLoader([self.path.parent, TEMPLATES], encoding="utf-8-sig")
            self._read[name] = loader.get_source(_shipped_environment(), name)[:2]
        return *self._read[name], None

    @contextmanager
    def _opened(self) -> Iterator["jinja2.Environment"]:
        import jinja2

        try:
            if self._is_shipped:
                yield _shipped_environment()
            else:
                yield _environment(jinja2.FunctionLoader(self._text_and_filename))
        except jinja2.TemplateSyntaxError as error:
            raise TemplateError(
                f"{error.filename or self.path}, line {error.lineno}: {error.message}"
            ) from None
        except jinja2.TemplateNotFound as error:
            raise TemplateError(f"cannot render {self.path}: there is no template {error.name}") from None
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
            raise TemplateError(f"cannot render {self.path}: {error}") from None

    def render(self, context: Context) -> str:
        """The source code for `context`."""
        check_context(context)
        with self._opened() as environment:
            return environment.get_template(self._name).render(context)

    def text_with_includes(self) -> str:
        """The template's own text, followed by that of every template that it includes by a fixed name."""
        from jinja2.meta import find_referenced_templates

        with self._opened() as environment:
            assert environment.loader
            names, texts = [self._name], []
            for name in names:
                text, filename, _ = environment.loader.get_source(environment, name)
                texts.append(text)
                included = find_referenced_templates(environment.parse(text, name, filename))
                names += [each for each in included if each and each not in names]
        return "\0".join(texts)

    def fingerprint(self, context: Context) -> str:
        """Identify what `render` would return.

        For a shipped template that takes no rendering, so that a warm start need not import Jinja2.
        """
        if not self._is_shipped:
            return self.render(context)
        return repr((_shipped_digest(self._name.partition("/")[0]), self._name, sorted(context.items())))
