"""Templates to source code."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from gmmspec.errors import CompileError

if TYPE_CHECKING:
    import jinja2

Context = Mapping[str, int | float | str]

TEMPLATES = Path(str(resources.files("gmmspec.templates")))  # Those that ship with the package.


def is_shipped(template: Path) -> bool:
    return template.is_relative_to(TEMPLATES)


@cache
def _environment(*folders: Path) -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders, encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


@contextmanager
def _opened(template: Path) -> Iterator[tuple["jinja2.Environment", str]]:
    """The environment in which a template is found, and its name there. It may include the shipped ones."""
    import jinja2

    try:
        if is_shipped(template):
            yield _environment(TEMPLATES), template.relative_to(TEMPLATES).as_posix()
        else:
            yield _environment(template.parent, TEMPLATES), template.name
    except jinja2.TemplateSyntaxError as error:
        raise CompileError(f"{error.filename or template}, line {error.lineno}: {error.message}") from None
    except jinja2.TemplateNotFound as error:
        raise CompileError(f"cannot render {template}: there is no template {error.name}") from None
    except (jinja2.TemplateError, UnicodeDecodeError) as error:
        raise CompileError(f"cannot render {template}: {error}") from None


def render(template: Path, context: Context) -> str:
    """Return the source code of `template` for `context`."""
    for name, value in context.items():
        if not (value.isidentifier() if isinstance(value, str) else isinstance(value, int | float)):
            raise ValueError(f"a template takes only numbers and identifiers, but {name} is {value!r}")
    with _opened(template) as (environment, name):
        return environment.get_template(name).render(context)


def text_with_includes(template: Path) -> str:
    """The template's own text, followed by that of every template that it includes by a fixed name."""
    from jinja2.meta import find_referenced_templates

    with _opened(template) as (environment, first):
        assert environment.loader
        names, texts = [first], []
        for name in names:
            text, filename, _ = environment.loader.get_source(environment, name)
            texts.append(text)
            included = find_referenced_templates(environment.parse(text, name, filename))
            names += [each for each in included if each and each not in names]
    return "\0".join(texts)


@cache
def _shipped_digest(subfolder: str) -> str:
    texts = (path.read_bytes() for path in sorted((TEMPLATES / subfolder).rglob("*.j2")))
    return hashlib.sha256(b"\0".join(texts)).hexdigest()


def fingerprint(template: Path, context: Context) -> str:
    """Identify what `render` would return.

    For a shipped template that takes no rendering, so that a warm start need not import Jinja2.
    """
    if not is_shipped(template):
        return render(template, context)
    name = template.relative_to(TEMPLATES)
    return repr((_shipped_digest(name.parts[0]), name.as_posix(), sorted(context.items())))
